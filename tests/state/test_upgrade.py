"""Today's code carries on from the state, and from the backup, that a released Waybill wrote.

make_release_fixture.py says what they hold.
"""

import shutil
from collections import Counter

import pytest

from tests.delivery.orders import booked, buyers, place
from tests.delivery.situations import deactivated, open_cases
from tests.events.hooking import listening, name_in_shop, until_delivered
from tests.state.killing import killed_at_each_change
from tests.state.release import ARCHIVES, Upgraded

ROUTES = ["items", "listings", "prices", "tickets", "orders", "sales"]
ORDERS = [*(f"W{number}" for number in range(1, 8)), *(f"S{number}" for number in range(1, 6))]
GONE = [f"P{number:02}" for number in range(2, 14)]
KILLED_IN_FLIGHT = {"T1": "clarification", "T2": "clarification"}


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def site(request, box, tmp_path):
    return Upgraded(box, tmp_path, request.param)


def run(site, route_id, **options):
    """Returns the writes that it sent. It does not activate, as an upgrade needs no activation."""
    for system in (site.erp, site.shop):
        system.requests.clear()
    site.workspace.route(route_id).run(**options)
    return sorted(
        (write.method, write.path.rpartition("/")[2]) for write in site.erp.writes + site.shop.writes
    )


def tickets(site):
    return Counter(ticket["sku"] for ticket in site.shop.records("tickets").values())


def phones(site):
    return {buyer["CardName"]: buyer["Phone1"] for buyer in buyers(site)}


def decide_by_looking(site, route_id):
    """What a person does with an unknown outcome."""
    route = site.workspace.route(route_id)
    entries = {order["NumAtCard"]: order["DocEntry"] for order in site.erp.records("Orders")}
    for key in open_cases(site, route_id):
        if key in entries or key in tickets(site):
            route.resolve(key, how="there", target_key=entries.get(key))
        else:
            route.resolve(key, how="not_there")


def test_exports_send_only_what_was_still_due(site):
    assert open_cases(site) == site.then["cases"] | KILLED_IN_FLIGHT
    assert site.workspace.activate().changed is False

    site.erp.update("Items", "A00001", {"ItemName": "new", "UpdateDate": "2026-01-16"}, stamp=False)
    assert run(site, "items") == [("PUT", "A00001"), ("PUT", "A00003")]  # from the stored position
    assert run(site, "items", full=True, cleanup=True) == [("PUT", "A00005"), ("PUT", "A00006")]
    assert (deactivated(site), name_in_shop(site, "A00004") != "rejected") == (["A00002"], True)
    assert run(site, "listings") == []
    assert run(site, "prices") == [("PUT", "T1"), ("PUT", "T2")]
    assert run(site, "tickets") == []
    decide_by_looking(site, "tickets")
    assert (tickets(site), run(site, "tickets")) == (Counter(["T0", "T1", "T2"]), [])
    assert open_cases(site).keys() <= set(ORDERS)


def test_imports_go_on_and_each_case_can_be_decided(site):
    assert run(site, "sales") == []
    assert sorted(open_cases(site, "sales")) == ["S2", "S3", "S4", "S5"]
    decide_by_looking(site, "sales")

    run(site, "orders")
    route = site.workspace.route("orders")
    for key in open_cases(site, "orders").keys() & {"W4", "W5"}:
        route.retry(key)
    assert open_cases(site, "orders") == {"W2": "review", "W3": "conflict"}
    assert [phones(site)[f"Buyer {number}"] for number in (1, 3, 6)] == ["patched", "theirs", "newer"]
    route.dismiss("W2")
    route.resolve("W3", how="ours")
    assert (booked(site), len(buyers(site)), phones(site)["Buyer 3"]) == (Counter(ORDERS), 7, "ours")

    site.shop.enqueue("events", {"id": 1, "number": "W8"})  # an id that was taken back then
    place(site, 1, 1, phone="changed again", id="new")
    assert [method for method, name in run(site, "orders") if name != "confirm"] == ["PATCH"]
    assert (phones(site)["Buyer 1"], open_cases(site, "orders")) == ("changed again", {})
    assert (run(site, "sales"), open_cases(site, "sales")) == ([], {})


def test_the_held_cleanup_is_released_and_the_waiting_events_are_delivered(site):
    with listening(site, "items"):
        until_delivered(site)
        assert [name_in_shop(site, code) for code in ("A00005", "A00006")] == ["announced"] * 2
        assert site.command("cleanup", "release", "listings").exit_code == 0
    assert deactivated(site, "listings") == GONE
    assert {listing["name"] for listing in site.shop.records("listings").values()} == {"listed"}


@pytest.mark.parametrize("present_state", ["readable", "lost"])
def test_its_backup_is_restored_after_todays_code_has_gone_on(site, present_state):
    site.shop.put("offers", "T3", {"ItemCode": "T3", "ItemName": "offered"})
    for route_id in ("tickets", "orders"):
        run(site, route_id)
    if present_state == "lost":
        shutil.rmtree(site.folder / ".waybill")
    site.workspace.restore(site.backup(), force=True)

    for route_id in ROUTES:
        run(site, route_id)
    for route_id in ("tickets", "sales"):
        decide_by_looking(site, route_id)
    route = site.workspace.route("orders")
    route.dismiss("W2")
    route.resolve("W3", how="ours")
    for _ in range(2):  # W6 has two messages, and each may ask whether it is still the newest
        if open_cases(site, "orders"):
            route.retry()
        run(site, "orders")
    for route_id in ROUTES:
        site.workspace.lift_restore_mark(route_id)
    site.workspace.route("listings").release_cleanup()

    assert (booked(site), tickets(site)) == (Counter(ORDERS), Counter(["T0", "T1", "T2", "T3"]))
    assert (len(buyers(site)), phones(site)["Buyer 6"], open_cases(site)) == (7, "newer", {})
    assert (deactivated(site), deactivated(site, "listings")) == (["A00002"], GONE)
    assert sorted(site.shop.records("prices")) == ["T0", "T1", "T2", "T3"]
    assert site.workspace.status("items").routes[0].incoming_events.count == 2


def test_a_kill_at_any_point_of_the_migration_leaves_files_that_the_next_start_migrates_whole(site):
    kills = 0
    for left in killed_at_each_change(site, "cases", "list", "sales"):
        kills += 1
        assert run(left, "sales") == []
        assert sorted(open_cases(left, "sales")) == ["S2", "S3", "S4", "S5"]
    assert kills >= 2
