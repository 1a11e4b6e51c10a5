"""`backup` and `restore`. What was created after the backup is never created again."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.site import counts, when
from waybill.state.events import Arrival


def post(site, route_id="items"):
    mappings = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
    site.route(
        route_id,
        step={"path": "articles", "mappings": mappings, "key": {"source": "response", "path": "$.id"}},
    )


def restore_after_loss(site, saved):
    shutil.rmtree(site.folder / ".waybill/routes")
    site.workspace.restore(saved, force=True)


def test_restore_pauses_sets_the_old_state_aside_and_refuses_over_newer_state(site, tmp_path):
    site.run()
    site.workspace.resume("items")
    with site.workspace.access.held("messages") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
        engine.store.route("items").inbox.receive({"m1": "{}"})
    file = tmp_path / "state.zip"
    assert site.json("backup", str(file))[1]["path"] == str(file)
    assert (file.stat().st_mode & 0o777, site.command("backup", str(file)).exit_code) == (0o600, 2)
    assert site.command("restore", str(file)).exit_code == 0  # nothing has happened since

    site.run()
    refusal = site.command("restore", str(file))
    assert (refusal.exit_code, "newer than the backup" in refusal.stderr) == (2, True)
    assert Path(site.json("restore", str(file), "--force")[1]["set_aside"], "routes/items.duckdb").exists()
    (status,) = site.workspace.status().routes
    assert (status.automation, status.transmitted, len(status.recent_runs)) == ("paused", 40, 1)
    assert (status.backlog, status.incoming_events.count) == (1, 1)
    assert "Paused automatically: the state was restored" in site.command("status", "items").output
    site.workspace.resume("items")
    assert site.workspace.status().routes[0].pause_reason is None
    assert counts(site.run(force=True)) == {"succeeded": 40}  # a PUT is safe to repeat


def test_a_create_without_find_is_in_doubt_until_a_person_decides(site):
    post(site)
    site.shop.reject = lambda _, article: (
        "not yet" if article["sku"] in ("A00001", "A00002", "A00003") else None
    )
    site.run()
    saved = site.workspace.backup().path
    site.shop.reject = lambda _, article: None
    site.workspace.route("items").retry("A00001")
    restore_after_loss(site, saved)

    for _ in range(2):
        report = site.run()
        assert (report.jobs["clarification"], len(site.articles())) == (3, 38)
        assert "in doubt" in report.problems[0].reason
    (key,) = [key for key, article in site.articles().items() if article["sku"] == "A00001"]
    assert site.command("cases", "resolve", "items", "A00001", "--key", key).exit_code == 0
    assert site.command("cases", "resolve", "items", "--all", "--not-there").exit_code == 0
    assert sorted(article["sku"] for article in site.articles().values()) == site.codes()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    assert site.articles()[key]["name"] == "new"


def test_a_route_that_came_after_the_backup_is_marked_too(site):
    site.workspace.activate()
    saved = site.workspace.backup().path
    post(site, "later")
    site.run("later")
    restore_after_loss(site, saved)
    assert (counts(site.run("later")), len(site.articles())) == ({"clarification": 40}, 40)


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (order_step(), {"succeeded": 2}),
        (order_step(find=False), {"clarification": 2}),
        (
            order_step() | {"find": [when("U_ShopOrderId", "equals", {"from": "number"})]},
            {"clarification": 2},
        ),
    ],
    ids=["find", "no find", "a find that would not recognise it"],
)
def test_an_order_that_is_delivered_again_is_booked_once(site, step, outcome):
    import_orders(site, step)
    site.workspace.activate()
    saved = site.workspace.backup().path
    first = place(site, 1)
    site.run("orders")
    restore_after_loss(site, saved)
    site.shop.redeliver("events", first)
    place(site, 2)
    assert (counts(site.run("orders")), booked(site)["W1"]) == (outcome, 1)
    assert [site.command("restore", "--lift", "orders").exit_code for _ in range(2)] == [0, 2]
    place(site, 3)
    site.run("orders")
    assert (booked(site)["W1"], booked(site)["W3"]) == (1, 1)


def test_a_bad_archive_changes_nothing(site, tmp_path):
    site.run()
    good = Path(site.workspace.backup().path)
    with zipfile.ZipFile(good) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    escaping = json.dumps(manifest | {"files": [*manifest["files"], "../../escaped.duckdb"]})
    variants = [
        members | {"manifest.json": escaping, "../../escaped.duckdb": b"x"},
        members | {"routes/items.duckdb": b"no database" * 1000},
        members | {"manifest.json": b"[]"},
        {name: content for name, content in members.items() if name != "routes/items.duckdb"},
    ]
    files = [tmp_path / f"{number}.zip" for number in range(len(variants) + 2)]  # the last one is missing
    files[-2].write_bytes(good.read_bytes()[:-100])
    for file, variant in zip(files, variants, strict=False):
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in variant.items():
                archive.writestr(name, content)
    before = sorted(tmp_path.rglob("*"))
    for file in files:
        result = site.command("restore", str(file), "--force")
        assert (result.exit_code, "Nothing was changed" in result.stderr) == (2, True), file
    assert (sorted(tmp_path.rglob("*")), counts(site.run())) == (before, {"skipped": 40})


def test_a_damaged_state_is_replaced_when_told(site):
    site.run()
    saved = site.workspace.backup().path
    (site.folder / ".waybill/project.duckdb").write_text("damaged" * 1000)
    assert "--force" in site.command("restore", saved).stderr
    site.workspace.restore(saved, force=True)
    assert site.workspace.status().routes[0].transmitted == 40
