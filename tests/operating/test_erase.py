"""One person's data leaves every byte of the state, and nothing is sent again."""

import json
import re
import shutil
import subprocess

import pytest

from tests.delivery.orders import CUSTOMER, booked, import_orders, order_step, place
from tests.operating.test_retention import days_later
from tests.operating.watching import watch
from tests.service.serving import serving
from tests.site import counts
from waybill.operations.alerts import raise_alerts
from waybill.sandbox import Fault
from waybill.state.events import Arrival

PERSON = {"company": "Zoltana Quixby", "email": "buyer.quixby@example.com", "street": "Quixby Lane 7"}
ZSTD_FRAME = re.escape(bytes.fromhex("28b52ffd"))


def bytes_of(site):
    """Of every file in the state's folder, with what DuckDB has packed, be that still in use or not."""
    if not shutil.which("zstd"):
        pytest.skip("zstd is not installed")
    found = b""
    for path in filter(lambda path: path.is_file(), (site.folder / ".waybill").rglob("*")):
        found += (data := path.read_bytes())
        for frame in re.finditer(ZSTD_FRAME, data):
            packed = data[frame.start() : frame.start() + 262_144]
            found += subprocess.run(["zstd", "-dc"], input=packed, capture_output=True).stdout
    return found.lower()


def product(code, name, **more):
    return {"ItemCode": code, "ItemName": name} | more


def test_a_buyer_leaves_orders_cases_drafts_messages_and_alerts(site):
    import_orders(site)
    place(site, 1, **PERSON, notes="Quixby, at length. " * 2000)
    place(site, 2, buyer=2)
    site.run("orders")
    (customer,) = [
        one["CardCode"] for one in site.erp.records("BusinessPartners") if "Quixby" in one["CardName"]
    ]
    refusal = {"error": {"code": "-10", "message": "Zoltana Quixby has no credit"}}
    site.erp.faults.append(Fault(method="POST", match="/Orders", status=400, body=refusal, times=None))
    place(site, 3, **PERSON)
    site.run("orders")
    with site.workspace.access.held("a test") as engine:
        assert any("Quixby" in alert.message for alert in raise_alerts(engine))
    site.erp.faults.clear()
    site.erp.needs_approval = lambda _: True
    place(site, 4, **PERSON)
    place(site, 4, **PERSON, note="Quixby again")  # waits behind the draft
    site.run("orders")
    with site.workspace.access.held("a test") as engine:
        engine.store.events.receive(
            [Arrival("orders", "e", "", "e", "", json.dumps(PERSON | {"number": "W5"}))]
        )
    assert b"quixby" in bytes_of(site)

    refused = site.command("erase", customer, "W5")
    assert (refused.exit_code, "orders W3, orders W4, orders W5" in refused.stderr) == (2, True)
    code, report = site.json("erase", customer, "W5", "--dismiss")
    assert (code, report["routes"][0]["records"]) == (0, ["W1", "W3", "W4", "W5"])
    assert (b"quixby" in bytes_of(site), b"buyer2@example.com" in bytes_of(site)) == (False, True)

    assert site.workspace.cases() == []
    assert site.workspace.history(key="W1", details=True)[0].target_key
    place(site, 1, **PERSON, notes="Quixby, at length. " * 2000)
    assert (counts(site.run("orders")), booked(site)) == ({"skipped": 1}, {"W1": 1, "W2": 1})


def test_a_conflict_and_the_reason_of_a_run_are_erased(site):
    source = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "code"}
    rows = [{"to": "ItemCode", "from": "code", "key": True}, {"to": "ItemName", "from": "name"}]
    site.route(source=source, target="erp", step={"path": "Items", "mappings": rows})
    site.shop.put("products", "N1", {"code": "N1", "name": "first"})
    site.run()
    site.erp.update("Items", "N1", {"ItemName": "Quixby"})
    site.shop.put("products", "N1", {"code": "N1", "name": "second"})
    assert counts(site.run()) == {"conflict": 1}

    site.settings(shop={"retries": 0, "concurrency": 1})
    site.route("copies", source=source, step={"mappings": [{"to": "sku", "from": "code", "key": True}]})
    for number in range(2, 30):
        site.shop.put("products", f"N{number}", {"code": f"N{number}", "name": "other"})
    site.shop.faults.append(Fault(method="PUT", status=503, body="Quixby broke it", times=None))
    reports = [site.run("copies") for _ in range(2)]
    assert "Quixby" in repr([report.reason for report in reports]), reports
    site.workspace.erase(*site.shop.records("products"), dismiss=True)
    assert b"quixby" not in bytes_of(site)


def test_later_steps_keep_only_what_they_read_and_are_not_sent_again(site):
    order = order_step({"from": "Steps.customer.CardCode"})
    order["mappings"][3] = {"to": "Comments", "from": "Steps.customer.CardType"}
    import_orders(site, CUSTOMER, order)
    place(site, 1, **PERSON)
    site.run("orders")
    site.workspace.erase("W1")
    assert b"quixby" not in bytes_of(site)
    place(site, 1, **PERSON)
    assert counts(site.run("orders")) == {"skipped": 1}


@pytest.mark.parametrize("key", ["A", "C"])  # the first row, and the last
def test_the_other_rows_of_a_bulk_request_do_not_keep_its_answer(site, key):
    products = sorted([product(key, "Quixby"), product("B", "Other")], key=str)
    site.rest_route(products, step={"bulk": {"path": "articles/bulk", "size": 9}})
    site.shop.faults.append(
        Fault(method="POST", status=200, body={"saved": ["Quixby", "Other"]}, after_commit=True)
    )
    site.run()
    site.workspace.erase(key)
    assert b"quixby" not in bytes_of(site)
    assert site.workspace.history(key="B", details=True)[0].source["ItemName"] == "Other"


def test_a_request_that_has_outlasted_its_job_is_erased(site):
    site.rest_route([product("A", "Quixby")])
    site.run()
    site.shop.put("products", "A", product("A", "Anonymous"))
    site.run()
    site.run()
    days_later(site, 91)
    site.workspace.erase("A")
    assert b"quixby" not in bytes_of(site)


def test_the_alert_of_an_outage_is_erased(site):
    site.settings(shop={"retries": 0, "concurrency": 1})
    site.rest_route([product(f"N{number}", "other") for number in range(20)])
    site.shop.faults.append(Fault(method="PUT", status=503, body="Quixby broke it", times=None))
    site.run()
    assert "Quixby" in watch(site, hours_later=1)["system_away"]
    site.workspace.erase(*site.shop.records("products"), dismiss=True)
    assert b"quixby" not in bytes_of(site)


def test_a_dismissed_record_stays_dismissed_until_it_changes(site):
    site.rest_route([product("A", "Quixby")])
    site.shop.faults.append(Fault(method="PUT", status=422, body={"error": "Quixby is refused"}))
    site.run()
    for _ in range(2):
        site.workspace.erase("A", dismiss=True)
    assert (counts(site.run()), site.shop.writes) == ({"skipped": 1}, [])
    assert b"quixby" not in bytes_of(site)
    site.shop.put("products", "A", product("A", "Anonymous"))
    assert counts(site.run()) == {"succeeded": 1}


def test_a_later_patch_and_a_delete_go_without_the_snapshot(site):
    active = {
        "cases": [
            {"if": [{"field": "EventType", "op": "equals", "value": "Delete"}], "then": False},
            {"otherwise": True},
        ]
    }
    site.rest_route(
        [product("A", "Quixby"), product("B", "Quixby too"), product("C", "Other")],
        source={"on_exit": "deactivate"},
        step={"update": {"method": "PATCH", "path": "articles/{{key}}"}},
        rows=[{"to": "active", "transform": [active]}],
    )
    site.run()
    site.workspace.erase("A", "B")
    site.shop.put("products", "A", product("A", "Anonymous"))
    site.shop.delete("products", "B")
    site.run(cleanup=True)
    assert (site.articles()["A"]["name"], site.articles()["B"]["active"]) == ("Anonymous", False)


def test_a_dispatch_route_is_erased_by_the_key_in_the_target_too(site):
    rule = {"if": [{"field": "ItemCode", "op": "is_not_empty"}], "to": "items"}
    source = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "ItemCode"}
    site.write("routes/inbox.yaml", {"source": source, "dispatch": {"rules": [rule]}})
    site.shop.put("products", "A", product("A", "Quixby", sku="S1"))
    step = {"id": "a", "path": "articles/{{key}}", "mappings": [{"to": "sku", "from": "sku", "key": True}]}
    handed = {"connection": "shop", "origin": "dispatch", "key": "ItemCode"}
    site.write("routes/items.yaml", {"source": handed, "target": "shop", "steps": [step]})
    site.run("inbox")
    assert [one.route for one in site.workspace.erase("S1", dry_run=True).routes] == ["inbox", "items"]
    assert b"quixby" in bytes_of(site)
    site.workspace.erase("S1")
    assert b"quixby" not in bytes_of(site)


def test_the_service_erases_and_goes_on_even_after_a_kill(site):
    site.rest_route([product("A", "Quixby"), product("B", "Other")])
    with serving(site) as served:
        site.workspace.route("items").run()
        backup = site.workspace.backup(site.folder).path
        assert site.workspace.erase("A").routes[0].records == ["A"]
        assert b"quixby" not in bytes_of(site)
        site.shop.put("products", "B", product("B", "Changed"))
        assert counts(site.workspace.route("items").run()) == {"skipped": 1, "succeeded": 1}
        served.kill()
    assert counts(site.run()) == {"skipped": 2}
    aside = site.workspace.restore(backup, force=True).set_aside
    assert site.workspace.erase("A").untouched == [aside]
