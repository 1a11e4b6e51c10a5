"""The ERP is restored from its own backup: it loses documents, and gives their numbers to others."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, import_orders, order_step, place
from tests.delivery.situations import NEW_ORDER, slow
from tests.delivery.test_left_behind import patching, sync
from tests.site import counts, when
from waybill.sandbox import Fault

SETS = ["Orders", "BusinessPartners", "Items"]


@contextmanager
def before_the_backup(site):
    """Gives the function that restores the ERP to how it is at the end of the block."""
    now, kept = time.time, {}

    def restore():
        for name, records in kept.items():
            site.erp.clear(name)
            for record in records:
                site.erp.add(name, record)

    with patch.object(time, "time", lambda: now() - 7200):
        yield restore
    kept |= {name: site.erp.records(name) for name in SETS}


def rewind(site):
    to = datetime.now(UTC) - timedelta(hours=1)
    code, report = site.json("rewind", "erp", "--to", f"{to:%Y-%m-%dT%H:%M:%S%z}")
    assert code == 0
    return {
        one["route"]: [(key["key"], key["step"]) for key in one["dropped_keys"]] for one in report["routes"]
    }


def numbers(site):
    return {order["NumAtCard"]: order["DocEntry"] for order in site.erp.records("Orders")}


def test_lost_orders_are_booked_again_under_their_new_numbers(site):
    import_orders(site)
    with before_the_backup(site) as restore_the_erp:
        place(site, 1, buyer=1)
        site.run("orders")
    place(site, 2, buyer=2)
    place(site, 3, buyer=2)
    site.run("orders")
    lost = numbers(site)
    restore_the_erp()
    by_hand = site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "by phone"})
    assert by_hand["DocEntry"] in lost.values()

    assert {key for key, _ in rewind(site)["orders"]} == {"W2", "W3"}
    assert site.workspace.status("orders").routes[0].automation == "paused"
    assert counts(site.run("orders")) == {"succeeded": 2}
    assert (booked(site), len(buyers(site))) == ({"W1": 1, "W2": 1, "W3": 1, "by phone": 1}, 2)
    assert site.workspace.history("orders", key="W2")[0].target_key == str(numbers(site)["W2"])

    rewind(site)  # with a time that is too early, or twice
    site.run("orders")
    assert set(booked(site).values()) == {1}


def test_without_find_a_person_says_which_orders_are_lost(site):
    import_orders(site, order_step(find=False))
    with before_the_backup(site) as restore_the_erp:
        place(site, 1)
        site.run("orders")
    place(site, 2)
    site.run("orders")
    restore_the_erp()
    rewind(site)
    assert (counts(site.run("orders")), booked(site)) == ({"clarification": 1}, {"W1": 1})
    site.workspace.route("orders").resolve(how="not_there")
    assert booked(site) == {"W1": 1, "W2": 1}


def test_an_update_that_the_erp_has_lost_is_sent_again(site):
    source = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "code"}
    rows = [{"to": "ItemCode", "from": "code", "key": True}, {"to": "ItemName", "from": "name"}]
    site.route(source=source, target="erp", step={"path": "Items", "mappings": rows})
    with before_the_backup(site) as restore_the_erp:
        site.shop.put("products", "N1", {"code": "N1", "name": "old"})
        site.run()
    site.shop.put("products", "N1", {"code": "N1", "name": "new"})
    site.run()
    restore_the_erp()
    assert rewind(site) == {"items": []}
    assert (counts(site.run()), site.erp.record("Items", "N1")["ItemName"]) == ({"succeeded": 1}, "new")


def test_a_new_document_under_a_lost_number_does_not_overwrite_what_was_exported(site):
    step = {"path": "articles", "key": {"source": "response", "path": "$.id"}}
    site.route(source={"endpoint": "Orders"}, step=step | {"mappings": [{"to": "ref", "from": "NumAtCard"}]})
    with before_the_backup(site) as restore_the_erp:
        site.erp.clear("Orders")
        site.workspace.activate()
    site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "lost"})
    site.run()
    restore_the_erp()
    assert rewind(site) == {"items": [("1", "article")]}
    site.run()
    site.workspace.lift_restore_mark("items")
    site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "another"})
    site.run()
    assert sorted(one["ref"] for one in site.articles().values()) == ["another", "lost"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("erp --to 2999-01-01", "future"),
        ("erp --to 2001-01-01", "no longer kept"),
        ("epr --to TODAY", '"erp"'),
    ],
)
def test_a_wrong_call_changes_nothing(site, arguments, said):
    site.workspace.activate()
    result = site.command("rewind", *arguments.replace("TODAY", f"{datetime.now(UTC):%Y-%m-%d}").split())
    assert (result.exit_code, said in result.stderr) == (2, True)
    assert site.workspace.status().routes[0].restored_from is None


def test_an_old_message_that_the_queue_still_lists_is_not_taken_for_a_new_one(site):
    import_orders(site, order_step())
    now = time.time
    with patch.object(time, "time", lambda: now() - 3 * 86_400):
        message = place(site, 1, lines=[{"sku": "unknown", "quantity": 1}])
        site.run("orders")
        site.workspace.route("orders").dismiss("W1")
    site.shop.redeliver("events", message)
    site.run("orders")
    to = datetime.now(UTC) - timedelta(hours=1)
    assert site.json("rewind", "shop", "--to", f"{to:%Y-%m-%dT%H:%M:%S%z}")[0] == 0
    site.shop.redeliver("events", message)
    assert (counts(site.run("orders")), site.workspace.cases()) == ({}, [])


@pytest.mark.parametrize(("dismissed", "note"), [(True, "booked"), (False, "changed")])
def test_a_lost_order_is_booked_again_though_a_later_change_has_a_case(site, dismissed, note):
    import_orders(site, order_step())
    with before_the_backup(site) as restore_the_erp:
        site.workspace.activate()
    for one in ("booked", "changed"):
        place(site, 1, note=one)
        site.run("orders")
    place(site, 2, lines=[{"sku": "unknown", "quantity": 1}])
    site.run("orders")
    assert site.workspace.route("orders").dismiss("W2", *["W1"] * dismissed) == 1 + dismissed
    restore_the_erp()
    rewind(site)
    assert counts(site.run("orders")) == {"succeeded": 1}
    assert ([one["Comments"] for one in site.erp.records("Orders")], site.workspace.cases()) == ([note], [])


def test_after_a_restore_the_newest_message_of_a_lost_order_is_sent(site):
    import_orders(site, order_step(update={"method": "PATCH"}))
    with before_the_backup(site) as restore_the_erp:
        site.workspace.activate()
    place(site, 1, note="first")
    site.run("orders")
    backup = site.workspace.backup().path
    place(site, 1, note="second")
    assert counts(site.run("orders")) == {"succeeded": 1}
    restore_the_erp()
    site.workspace.restore(backup, force=True)
    rewind(site)
    site.run("orders")
    assert [order["Comments"] for order in site.erp.records("Orders")] == ["second"]


def test_what_was_emptied_since_is_cleared_again(site):
    patching(site, CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]})
    with before_the_backup(site) as restore_the_erp:
        sync(site, phone="1", street="Dock Road 1")
    sync(site)
    sync(site, company="Renamed")
    restore_the_erp()
    rewind(site)
    site.workspace.route("orders").reconcile(repair=True)
    site.run("orders")
    (buyer,) = buyers(site)
    assert (buyer["CardName"], buyer["Phone1"], buyer["BPAddresses"][0]["Street"]) == ("Renamed", None, None)


def take_the_number(site, lost):
    by_phone = site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "by phone"})
    assert by_phone["DocEntry"] == lost


@pytest.mark.parametrize("restored", [pytest.param(False, marks=slow), True])
def test_the_key_that_a_person_gave_since_is_forgotten_though_an_update_followed(site, restored):
    patching(site, order_step(find=False, update={"method": "PATCH"}))
    with before_the_backup(site) as restore_the_erp:
        site.erp.faults.append(Fault(**NEW_ORDER, status=502))
        sync(site)
        backup = site.workspace.backup().path
    by_hand = site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": "W1", "DocDueDate": "2027-02-01"})[
        "DocEntry"
    ]
    site.workspace.route("orders").resolve("W1", how="there", target_key=by_hand)
    assert sync(site, note="changed") == {"succeeded": 1}
    restore_the_erp()
    take_the_number(site, by_hand)
    if restored:
        site.workspace.restore(backup, force=True)
    rewind(site)
    assert (counts(site.run("orders")), booked(site)) == ({"clarification": 1}, {"by phone": 1})


@slow
def test_after_a_restore_an_order_that_was_booked_and_updated_since_loses_its_key(site):
    later = {"id": "read", "mode": "read", "path": "Orders({{Steps.order.DocEntry}})"}
    import_orders(site, order_step(update={"method": "PATCH"}), later)
    with before_the_backup(site) as restore_the_erp:
        site.run("orders")
        backup = site.workspace.backup().path
    for note in ("first", "second"):
        place(site, 1, note=note)
        site.run("orders")
    lost = numbers(site)["W1"]
    restore_the_erp()
    take_the_number(site, lost)
    site.workspace.restore(backup, force=True)
    rewind(site)
    site.run("orders")
    assert booked(site) == {"by phone": 1, "W1": 1}


@slow
def test_a_lost_invoice_is_booked_again_though_a_later_change_was_dismissed(site):
    invoice = order_step(id="invoice", path="Invoices") | {"if": [when("paid", "equals", True)]}
    import_orders(site, order_step(primary=True), invoice)
    site.erp.clear("Invoices")
    with before_the_backup(site):
        place(site, 1)
        site.run("orders")
    for change in ({}, {"note": "later"}):
        place(site, 1, paid=True, **change)
        site.run("orders")
    site.workspace.route("orders").dismiss("W1")
    site.erp.clear("Invoices")
    rewind(site)
    site.run("orders")
    assert [(one["NumAtCard"], one["Comments"]) for one in site.erp.records("Invoices")] == [("W1", None)]
