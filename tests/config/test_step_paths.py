import pytest

PRODUCT = {"ItemCode": "A", "ItemName": "Saw"}


@pytest.mark.parametrize(
    ("step", "at", "fix"),
    [
        ({"path": "articles/{{ItemCode}}"}, "path", "write {{key}} for {{ItemCode}}"),
        ({"path": "articles", "method": "PATCH"}, "path", "with {{key}}"),
        ({"path": "articles", "update": {"path": "articles"}}, "update.path", "or remove `path`"),
    ],
)
def test_a_path_that_misses_its_record_gets_a_warning(site, step, at, fix):
    site.rest_route([PRODUCT], step=step)
    (finding,) = site.workspace.validate()
    assert (finding.severity, finding.path) == ("warning", f"steps[0].{at}") and fix in finding.fix
    assert '"path"' in (site.folder / finding.file).read_text().splitlines()[finding.line - 1]
    site.run()
    site.shop.put("products", "A", PRODUCT | {"ItemName": "Axe"})
    assert "HTTP 405" in site.run().problems[0].reason


@pytest.mark.parametrize(
    "step",
    [
        {"path": "articles", "idempotent": True},
        {"path": "articles/{{ItemCode}}", "method": "POST"},
        {"path": "articles/{{ItemCode}}/notes"},
        {"path": "groups/{{ItemName}}"},
        {"path": "articles", "update": {"path": "articles", "key_to": "id"}},
        {"path": "articles", "update": {"path": "articles/change", "method": "POST"}},
        {"path": "articles", "method": "PATCH", "headers": {"X-Article": "{{ItemCode}}"}},
    ],
)
def test_other_ways_to_name_the_record_get_none(site, step):
    site.rest_route([PRODUCT], step=step)
    assert site.workspace.validate() == []


def test_a_patch_of_a_whole_entity_set_is_an_error(site):
    rows = [{"to": "ItemCode", "from": "ItemCode", "key": True}]
    site.rest_route([PRODUCT], step={"path": "Items", "method": "PATCH", "mappings": rows}, target="erp")
    assert [(one.severity, one.path) for one in site.workspace.validate()] == [("error", "steps[0].path")]
