"""Ways in which a record or its case could go missing."""

from tests.delivery.orders import QUEUE, booked, import_orders, order_step, place
from tests.site import counts, wait_until, when
from waybill.sandbox import Fault

CREATE = {"method": "POST", "match": "/Orders$"}
PLAIN = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
ONE = {"filter": [when("ItemCode", "equals", "A00001")]}


def rejected_order(site):
    site.settings(erp={"retries": 0, "settle": 0})
    import_orders(site, order_step(find=False))
    place(site, 1)
    site.erp.faults.append(Fault(**CREATE, status=400))
    assert counts(site.run("orders")) == {"clarification": 1}
    assert site.shop.pending("events") == []


def test_a_case_retried_during_an_outage_is_not_lost(site):
    rejected_order(site)
    site.erp.faults.append(Fault(**CREATE, status=429))
    assert site.json("cases", "retry", "orders", "W1")[1]["jobs"]["blocked"] == 1
    assert (site.json("run", "orders")[0], booked(site)) == (0, {"W1": 1})


def test_a_case_whose_retry_is_killed_is_not_lost(site):
    site.settings(erp={"retries": 0, "settle": 0})
    import_orders(site)
    place(site, 1)
    site.erp.faults.append(Fault(method="POST", match="BusinessPartners$", status=400))
    assert counts(site.run("orders")) == {"clarification": 1}
    site.erp.faults.append(hang := Fault(method="GET", match=r"Orders\?", hang=3))
    process = site.spawn("cases", "retry", "orders", "W1")
    wait_until(lambda: hang.fired)
    process.kill(), process.communicate()
    site.run("orders")
    assert booked(site) == {"W1": 1}


def test_a_rename_does_not_orphan_acknowledged_orders(site):
    site.settings(erp={"retries": 0})
    import_orders(site, order_step())
    place(site, 1)
    site.erp.faults.append(Fault(match=r"Orders\?", status=503))
    assert (counts(site.run("orders")), site.shop.pending("events")) == ({"blocked": 1}, [])
    (site.folder / "routes/orders.yaml").rename(site.folder / "routes/shop-orders.yaml")
    assert site.command("activate").exit_code == 2
    site.workspace.activate(move_state={"orders": "shop-orders"})
    site.run("shop-orders")
    assert booked(site) == {"W1": 1}


def test_a_record_that_comes_back_is_not_skipped_in_silence(site):
    steps = [
        {"id": "add", "path": "added", "mappings": PLAIN, "if": [when("EventType", "not_equals", "Delete")]},
        {"id": "drop", "path": "dropped", "mappings": PLAIN, "if": [when("EventType", "equals", "Delete")]},
    ]
    site.route(
        source={"on_exit": "deactivate", "filter": [when("U_Keywords", "not_equals", "OUT")]}, steps=steps
    )
    site.run()
    site.erp.update("Items", "A00001", {"U_Keywords": "OUT"})
    assert counts(site.run(cleanup=True).cleanup) == {"succeeded": 1}
    site.erp.update("Items", "A00001", {"U_Keywords": "back"})
    assert counts(site.run()) == {"review": 1, "skipped": 39}


def test_a_queue_without_acknowledgment_does_not_stop_at_page_one_in_silence(site):
    site.shop.page_size = 5
    for n in range(12):
        site.shop.put("feed", n, {"id": n, "number": f"W{n}", "lines": [{"sku": "A00001", "quantity": 1}]})
    source = {name: value for name, value in QUEUE.items() if name != "acknowledge"} | {"endpoint": "feed"}
    import_orders(site, order_step(), source=source)
    assert "declare the connection's paging" in site.run("orders").reason
    site.settings(shop={"paging": {"type": "next_link", "path": "$.next"}})
    site.run("orders")
    assert len(booked(site)) == 12


def test_one_message_with_half_an_emoji_does_not_stop_the_queue(site):
    import_orders(site, order_step())
    line = '"lines": [{"sku": "A00001", "quantity": 1}]'
    body = (
        '{"items": [{"id": 1, "number": "W1", "note": "thanks \\ud83d", %s}, {"id": 2, "number": "W2", %s}]}'
    )
    site.shop.faults += [
        Fault(match="pending", status=200, body=body % (line, line), times=None),
        Fault(match="confirm", status=200, body={}, times=None),
    ]
    report = site.run("orders")
    assert (report.status, booked(site)) == ("succeeded", {"W1": 1, "W2": 1})
    assert "thanks \ufffd" in [order["Comments"] for order in site.erp.records("Orders")]


def test_a_stored_retry_after_a_fresh_one_still_has_the_record(site):
    site.route(source=ONE)
    site.shop.faults.append(Fault(method="PUT", status=422))
    site.run()
    site.erp.delete("Items", "A00001")
    site.command("cases", "retry", "items", "A00001")
    result = site.command("cases", "retry", "items", "A00001", "--stored")
    assert (result.exit_code, list(site.articles())) == (0, ["A00001"])


def test_a_rejected_order_keeps_its_case_when_the_list_moves_on(site):
    source = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "number"}
    import_orders(site, order_step(), source=source)
    order = {"number": "W1", "lines": [{"sku": "NO-SUCH-ITEM", "quantity": 1}]}
    site.shop.put("sales", "W1", order)
    assert counts(site.run("orders")) == {"clarification": 1}
    site.shop.faults.append(Fault(match="sales", status=200, body={"items": []}))
    site.run("orders")
    assert [case.key for case in site.workspace.cases()] == ["W1"]


def test_an_empty_answer_does_not_make_an_incremental_route_forget_a_failure(site):
    site.route(source={"change_filter": [when("UpdateDate", "since_last_run")]})
    site.shop.faults.append(Fault(method="PUT", match="A00001", status=422))
    assert counts(site.run()) == {"clarification": 1, "succeeded": 39}
    site.erp.faults.append(Fault(match=r"Items\?", status=200, body={"value": []}))
    site.run(full=True)
    site.run()
    assert "A00001" in site.articles()


def test_a_bulk_with_an_error_in_one_row_of_its_answer_is_not_taken_for_sent(site):
    two = {"filter": [when("ItemCode", "one_of", ["A00001", "A00002"])]}
    site.route(source=two, step={"bulk": {"path": "articles/bulk"}})
    body = [{"sku": "A00001"}, {"errors": [{"message": "rejected"}]}]
    site.shop.faults.append(Fault(method="POST", status=200, body=body))
    assert [case.key for case in site.run().problems] == ["A00002"]
    site.run()
    assert list(site.articles()) == ["A00002"]
