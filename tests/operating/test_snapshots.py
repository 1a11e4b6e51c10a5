"""`diff`, `snapshots` and `rollback`."""

CHANNEL = {"to": "channel", "value": "b2b"}


def test_diff_shows_routes_settings_and_tables(site):
    assert "No snapshot is active yet" in site.command("diff").output
    site.write("tables/units.csv", "source;target\nkg;KGM\n")
    site.workspace.activate()
    assert site.command("diff").output == "The draft equals snapshot 1.\n"
    site.route(rows=[CHANNEL])
    site.route("other")
    site.settings(shop={"concurrency": 3})
    (site.folder / "tables/units.csv").unlink()
    files = site.json("diff")[1]["files"]
    assert {file["file"]: file["change"] for file in files} == {
        "routes/items.yaml": "changed",
        "routes/other.yaml": "added",
        "tables/units.yaml": "removed",
        "waybill.yaml": "changed",
    }
    assert {"+    concurrency: 3", "-  kg: KGM", "   shop:"} <= set(site.command("diff").output.splitlines())
    site.workspace.activate()
    assert site.json("diff", "1", "2")[1]["files"] == files
    assert site.json("snapshots", "--limit", "1")[1]["snapshots"][0]["changed_files"] == [
        file["file"] for file in files
    ]
    assert site.command("snapshots", "2", "routes/other.yaml").output.strip() == (
        (site.folder / "routes/other.yaml").read_text().strip()
    )
    for wrong in [("diff", "3"), ("snapshots", "3"), ("snapshots", "1", "nothing"), ("rollback", "3")]:
        assert site.command(*wrong).exit_code == 2


def test_no_secret_is_shown(site):
    def configure(secret):
        shop = {"url": f"{site.shop.url}/{secret}-in-a-path", "headers": {"X-Api-Key": secret}}
        site.settings(erp={"password": secret}, shop=shop)

    configure("hush-one")
    site.workspace.activate()
    configure("hush-two")
    site.route(step={"headers": {"Authorization": "Bearer hush-three"}})
    outputs = [
        site.command(*command, *form).output
        for command in [("diff",), ("snapshots", "1")]
        for form in [(), ("--json",)]
    ]
    assert ("routes/items.yaml: changed" in outputs[0], "hush" in "".join(outputs)) == (True, False)


def test_rollback_walks_back_and_leaves_the_files(site):
    site.run()
    assert site.command("rollback").exit_code == 2
    for channel in ("b2b", "b2c"):
        site.route(rows=[CHANNEL | {"value": channel}])
        site.run()
    draft = (site.folder / "routes/items.yaml").read_text()
    assert "Your files are as they were" in site.command("rollback").output
    site.workspace.route("items").run()
    assert site.articles()["A00001"]["channel"] == "b2b"
    assert site.json("rollback")[1]["snapshot"] == 1
    assert [one.id for one in site.workspace.snapshots() if one.active] == [1]
    assert ((site.folder / "routes/items.yaml").read_text(), site.workspace.status().draft_differs) == (
        draft,
        True,
    )
    assert site.workspace.rollback(3).changed
    assert site.workspace.diff().files == []


def test_rollback_does_not_orphan_state_unasked(site):
    site.workspace.activate()
    site.route("other")
    site.run("other")
    refusal = site.command("rollback")
    assert (refusal.exit_code, "waybill rollback 1 --keep-state other" in refusal.stderr) == (2, True)
    assert site.workspace.status().snapshot == 2
    assert site.command("rollback", "1", "--keep-state", "other").exit_code == 0
    assert site.run("other").status == "skipped"
