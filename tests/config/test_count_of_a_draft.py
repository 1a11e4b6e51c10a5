from tests.site import when


def test_only_a_run_advises_to_activate_again(site):
    """The mistake shows only once the field structure has been fetched."""
    site.route(source={"filter": [when("ItemNam", "equals", "Saw")]})
    site.workspace.activate()
    counted, run = (site.command(name, "items") for name in ("count", "run"))
    assert counted.exit_code == 2 and 'did you mean "ItemName"' in counted.output
    assert "activate" not in counted.output and "activate again" in run.output
