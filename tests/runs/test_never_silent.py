"""Results that would be wrong without a word."""

from tests.delivery.orders import CUSTOMER, buyers, import_orders, order_step, place
from tests.site import counts, when
from waybill.sandbox import Fault

EVENT = [{"to": "event", "from": "EventType"}]
PLAIN = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
ONE = {"filter": [when("ItemCode", "equals", "A00001")]}


def test_a_cleanup_of_everything_sent_earlier_is_suspended(site):
    site.settings(shop={"paging": {"type": "next_link", "path": "$.next"}})
    products = [{"ItemCode": f"P{n:03}", "ItemName": "x", "group": 1 if n < 30 else 2} for n in range(130)]
    source = {"on_exit": "deactivate", "filter": [when("group", "equals", 1)]}
    site.rest_route(products, source=source, rows=EVENT)
    assert counts(site.run()) == {"succeeded": 30}
    site.rest_route([], source=source | {"filter": [when("group", "not_equals", 1)]}, rows=EVENT)
    report = site.run(cleanup=True)
    assert (report.status, counts(report.cleanup)) == ("cleanup_suspended", {})


def test_a_changed_time_in_a_text_field_reaches_the_erp(site):
    import_orders(site, order_step(update={"method": "PATCH"}))
    place(site, 1, note="2027-02-01T08:00")
    site.run("orders")
    place(site, 1, note="2027-02-01T16:30")
    report = site.run("orders")
    assert site.erp.records("Orders")[0]["Comments"] == "2027-02-01T16:30", report.status


def test_adopting_under_put_keeps_a_create_only_field(site):
    site.shop.put("articles", 7, {"id": 7, "sku": "A00001", "name": "old", "slug": "kept"})
    rows = [*PLAIN, {"to": "slug", "from": "ItemName", "create_only": True}]
    step = {"path": "articles", "mappings": rows, "key": {"source": "response", "path": "$.id"}}
    site.route(source=ONE, step=step | {"find": [when("sku", "equals", {"from": "ItemCode"})]})
    site.run()
    assert site.articles()["7"]["slug"] == "kept"


def test_a_dismissed_delete_does_not_stop_later_cleanups(site):
    products = [{"ItemCode": f"P{n:02}", "ItemName": "x"} for n in range(20)]
    source = {"on_exit": "deactivate", "fetch_one": "products/{{key}}"}
    site.rest_route(products, source=source, rows=EVENT)
    site.settings(shop={"concurrency": 1})
    site.run()
    site.shop.delete("products", "P00")
    site.shop.faults.append(Fault(method="PUT", status=422))
    assert counts(site.run(cleanup=True).cleanup) == {"clarification": 1}
    site.command("cases", "dismiss", "items", "P00")
    site.shop.delete("products", "P05")
    cleanup = site.run(cleanup=True).cleanup
    assert counts(cleanup) == {"succeeded": 1}, cleanup.reason


def test_a_dropped_address_goes_to_review(site):
    rows = [{"to": "AddressName", "from": "name"}, {"to": "AddressType", "value": "bo_ShipTo"}]
    step = CUSTOMER | {
        "mappings": [*CUSTOMER["mappings"][:4], {"list": "BPAddresses", "from": "to[*]", "mappings": rows}]
    }
    import_orders(site, step)
    place(site, 1, to=[{"name": "Old"}, {"name": "New"}])
    site.run("orders")
    place(site, 1, to=[{"name": "New"}])
    report = site.run("orders")
    assert (counts(report), len(buyers(site)[0]["BPAddresses"])) == ({"review": 1}, 2)


def test_two_records_with_one_target_key_are_reported(site):
    rows = [{"to": "sku", "from": "ItemName", "key": True}, {"to": "code", "from": "ItemCode"}]
    site.rest_route([{"ItemCode": c, "ItemName": "same"} for c in "AB"], step={"mappings": rows})
    report = site.run()
    assert report.notes == ['A and B overwrite each other under the key "same"']


def test_a_delete_that_no_step_sends_is_noted(site):
    step = {"if": [when("Valid", "equals", "tYES")]}
    source = {"on_exit": "deactivate", "filter": [when("Valid", "equals", "tYES")]}
    site.erp.update("Items", "A00001", {"Valid": "tYES"})
    site.route(source=source, step=step, rows=EVENT)
    site.run()
    site.erp.update("Items", "A00001", {"Valid": "tNO"})
    report = site.run(cleanup=True)
    assert "no step sent its Delete" in report.cleanup.notes[0]
