"""A state that is missing, cut, out of date or a copy never leads to a second create."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

import waybill
from tests.delivery.orders import booked, import_orders, order_step, place
from tests.service.serving import Served
from tests.site import counts, wait_until
from tests.state.killing import killed_at_each_change
from waybill.engine.live import Observer
from waybill.operations.access import with_pool
from waybill.planning.request import RunRequest
from waybill.state.events import Arrival

POST = {"path": "articles", "mappings": [{"to": "sku", "from": "ItemCode"}]}
ROUTE = ".waybill/routes/items.duckdb"
at_full_size = pytest.mark.skipif(
    not os.environ.get("WAYBILL_FULL_FAULT_TEST"), reason="slow; set WAYBILL_FULL_FAULT_TEST=1"
)


def add_products(site, *codes):
    site.rest_route([{"ItemCode": code} for code in codes], step=POST)


def created(site):
    return sorted(article["sku"] for article in site.articles().values())


def refused(site, *command, naming="waybill recover"):
    result = site.command(*command)
    return result.exit_code == 1 and naming in result.output


def as_the_manual_says(site, route="items"):
    """Returns the records that a person was asked about."""
    site.command("run", route)
    asked = sorted(case.key for case in site.workspace.cases(route))
    for key in asked:
        how = "there" if key in created(site) else "not_there"
        site.workspace.route(route).resolve(key, how=how)
    site.workspace.lift_restore_mark(route)
    site.workspace.resume(route)
    return asked


def cut(path, share):
    os.truncate(path, int(path.stat().st_size * share))


def overwrite_the_middle(path):
    with path.open("r+b") as file:
        for position in range(20_000, path.stat().st_size, 100_000):
            file.seek(position)
            file.write(b"\xff" * 8)


@pytest.mark.parametrize(
    ("damage", "asked"),
    [
        pytest.param(lambda file, older: file.unlink(), "ABC", id="missing"),
        pytest.param(lambda file, older: cut(file, 0.5), "ABC", id="cut"),
        pytest.param(lambda file, older: shutil.copy(older, file), "BC", id="older copy"),
        pytest.param(
            lambda file, older: shutil.rmtree(file.parent), "ABC", id="no folder", marks=at_full_size
        ),
        pytest.param(lambda file, older: cut(file, 0), "ABC", id="empty", marks=at_full_size),
        pytest.param(lambda file, older: overwrite_the_middle(file), "ABC", id="corrupt", marks=at_full_size),
    ],
)
def test_a_damaged_route_is_refused_until_it_is_recovered(site, damage, asked):
    add_products(site, "A")
    site.run()
    older = shutil.copy(site.folder / ROUTE, site.folder / "older")
    add_products(site, "B")
    site.run()
    damage(site.folder / ROUTE, older)
    add_products(site, "C")
    assert refused(site, "run", "items") and refused(site, "run", "items")
    assert site.workspace.recover().routes == ["items"]
    assert as_the_manual_says(site) == list(asked)
    assert created(site) == ["A", "B", "C"]


def test_a_log_that_is_cut_after_a_kill_in_the_middle_of_a_run_is_refused(site):
    add_products(site, *(f"P{number:02}" for number in range(20)))
    site.settings(shop={"concurrency": 1, "rate_limit": 10})
    site.workspace.activate()
    log = site.folder / f"{ROUTE}.wal"
    with site.spawn("run", "items") as run:
        wait_until(site.articles)
        # The very last commit may have no witness yet, so the cut must take more than that one.
        size, sent = log.stat().st_size, len(site.articles())
        wait_until(lambda: len(site.articles()) >= sent + 3)
        run.kill()
    whole = log.rename(site.folder / "whole")
    assert refused(site, "run", "items")
    log.write_bytes(whole.read_bytes()[: size + 10])
    assert refused(site, "run", "items")
    site.workspace.recover()
    site.command("run", "items")
    assert len(created(site)) == len(set(created(site))) < 20


def test_a_corrupt_log_costs_only_what_was_in_it(site):
    add_products(site, "A")
    site.run()
    add_products(site, "B")
    with site.workspace.access.held("a test") as engine:
        with_pool(engine.pool, engine.run("items", RunRequest(), Observer()))
        as_after_a_kill = {path: path.read_bytes() for path in (site.folder / ROUTE).parent.iterdir()}
    for path, content in as_after_a_kill.items():
        path.write_bytes(content[:-300] + bytes(100) + content[-200:] if path.suffix == ".wal" else content)
    assert refused(site, "run", "items")
    assert site.workspace.recover().incomplete == ["routes/items"]
    assert (as_the_manual_says(site), created(site)) == (["B"], ["A", "B"])


@at_full_size
def test_a_backup_and_a_reset_are_ways_on_too(site):
    add_products(site, "A")
    site.run()
    backup = site.workspace.backup().path
    (site.folder / ROUTE).unlink()
    site.workspace.restore(backup, force=True)
    assert (counts(site.run()), created(site)) == ({"skipped": 1}, ["A"])
    (site.folder / ROUTE).unlink()
    site.workspace.activate(reset_state=["items"])
    assert counts(site.run()) == {"succeeded": 1}


@at_full_size
def test_a_file_from_before_a_restore_is_not_taken_for_the_restored_one(site):
    add_products(site, "A")
    site.run()
    backup = site.workspace.backup().path
    for _ in range(3):  # it has more commits than the restored one
        site.run()
    aside = site.workspace.restore(backup, force=True).set_aside
    shutil.copy(f"{aside}/routes/items.duckdb", site.folder / ROUTE)
    assert refused(site, "run", "items")


def test_an_older_state_that_is_copied_over_the_folder_is_refused(site):
    add_products(site, "A")
    site.run()
    older = shutil.copytree(site.folder / ".waybill", site.folder / "older")
    add_products(site, "B")
    site.run()
    shutil.copytree(older, site.folder / ".waybill", dirs_exist_ok=True)
    assert refused(site, "run", "items")


def test_a_lost_project_file_is_no_new_project(site):
    add_products(site, "A")
    site.run()
    (site.folder / ".waybill/project.duckdb").unlink()
    assert refused(site, "activate")
    assert site.workspace.recover().lost == ["project"]
    assert (counts(site.run()), created(site)) == ({"skipped": 1}, ["A"])


def test_lost_events_are_not_passed_over(site):
    site.workspace.activate()
    with site.workspace.access.held("a test") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
    (site.folder / ".waybill/events.duckdb").unlink()
    assert refused(site, "events", "list")
    assert "with --full" in site.command("recover").output
    assert site.command("events", "list").exit_code == 0


@at_full_size
def test_a_kill_at_any_point_of_a_first_run_is_no_loss(site):
    site.rest_route([{"ItemCode": "A", "ItemName": "a"}])
    site.workspace.activate()
    for left in killed_at_each_change(site, "run", "items"):
        assert left.command("run", "items").exit_code == 0


@at_full_size
def test_a_kill_at_any_point_of_a_recovery_creates_nothing_again(site):
    add_products(site, "A")
    site.run()
    cut(site.folder / ROUTE, 0.5)
    for left in killed_at_each_change(site, "recover", "--moved"):
        assert (left.command("run", "items").exit_code, created(site)) == (1, ["A"])


def test_a_copy_comes_up_paused_and_takes_over_without_a_double(site, tmp_path):
    import_orders(
        site,
        order_step(),
        source={"connection": "shop", "endpoint": "orders", "records": "$.items", "key": "number"},
    )
    site.shop.put("orders", "W1", {"number": "W1", "lines": [{"sku": "A00001", "quantity": 1}]})
    site.workspace.activate()
    site.workspace.resume("orders")
    copied = shutil.copytree(site.folder, tmp_path / "copy")
    site.run("orders")  # the original goes on

    site.folder, site.workspace = copied, waybill.load(copied)
    (route,) = site.workspace.status("orders").routes
    assert (route.automation, "is a copy" in route.pause_reason) == ("paused", True)
    assert refused(site, "run", "orders") and refused(site, "resume", "orders")
    assert site.command("run", "orders", "--dry-run").exit_code == 0
    site.workspace.recover()
    assert (as_the_manual_says(site, "orders"), booked(site)) == ([], {"W1": 1})


@at_full_size
def test_a_served_copy_takes_nothing_from_the_queue_and_leaves_prefect_alone(site, tmp_path):
    import_orders(site, order_step())
    site.workspace.activate()
    site.folder = shutil.copytree(site.folder, tmp_path / "copy")
    place(site, 1)
    served = Served(site, prefect=True).start()
    try:
        assert refused(site, "run", "orders")
    finally:
        served.stop()
    assert "is a copy" in served.log.read_text() and not (site.folder / ".waybill/prefect").exists()
    assert site.shop.requests == []


def test_a_moved_state_goes_on_as_it_was(site, tmp_path):
    add_products(site, "A")
    site.run()
    site.workspace.resume("items")
    kept = shutil.copytree(site.folder, tmp_path / "kept")
    shutil.rmtree(site.folder)
    shutil.copytree(kept, site.folder)  # the same path, and often the same file numbers
    assert refused(site, "run", "items", naming="--moved")
    assert site.workspace.recover(moved=True).routes == []
    add_products(site, "B")
    assert counts(site.run()) == {"skipped": 1, "succeeded": 1}
    assert site.workspace.status().routes[0].automation == "active"


def test_another_host_name_folder_name_or_mode_is_no_copy(site, tmp_path, monkeypatch):
    add_products(site, "A")
    site.run()
    monkeypatch.setattr(socket, "gethostname", lambda: "another-container")
    folder = site.folder.rename(tmp_path / "renamed")
    for path in folder.rglob("*"):
        path.chmod(0o770)
    assert counts(waybill.load(folder).route("items").run()) == {"skipped": 1}


def test_a_state_folder_that_was_there_before_becomes_private(site):
    (site.folder / ".waybill").mkdir(mode=0o755)
    site.run()
    paths = [site.folder / name for name in (".waybill", ".waybill/routes", ".waybill/project.duckdb", ROUTE)]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0, 0, 0, 0]


@pytest.mark.parametrize("part", ["**/*", pytest.param("routes/*", marks=at_full_size)])
def test_a_read_only_state_gets_a_plain_message(site, part):
    site.run()
    for path in (site.folder / ".waybill").glob(part):
        path.chmod(0o500)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    command = [*as_a_user, sys.executable, "-m", "waybill", "run", "items"]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr.endswith("cannot be used: Permission denied\n")) == (1, True)
