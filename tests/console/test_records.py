"""A record's page tells what really happened, and offers what fits."""

from playwright.sync_api import expect

from tests.delivery.orders import CUSTOMER, QUEUE, booked, buyers, import_orders, order_step, place
from tests.delivery.situations import NEW_ORDER, QUICK, SALES, lose_the_answer, sell
from tests.site import counts, when
from waybill.sandbox import Fault

OPEN_SALES = SALES | {"filter": [when("state", "not_equals", "cancelled")]}


def test_an_order_that_changed_in_the_shop_is_never_booked_or_passed_over_unasked(site, open_console):
    import_orders(site, order_step(), source=OPEN_SALES)
    for number in ("W1", "W2", "W3"):
        sell(site, number, note="first")
    site.erp.faults.append(Fault(**NEW_ORDER, status=400))
    site.run("orders")
    (refused,) = {"W1", "W2", "W3"} - booked(site).keys()
    changed, same = sorted(booked(site))
    sell(site, refused, note="first", state="cancelled")
    sell(site, changed, note="second")
    site.run("orders")
    clerk = open_console()
    clerk.follow_first_link()

    clerk.visit(f"routes/orders/record?key={refused}")
    clerk.press("Retry with stored data")
    clerk.sees("now lies outside the data filter", "cancelled", "Send it all the same?")
    clerk.press("Cancel")
    assert refused not in booked(site)

    clerk.visit(f"routes/orders/record?key={changed}")
    clerk.sees("It was changed in “shop” after “erp” had received it")
    expect(clerk.page.locator(".differences td")).to_have_text(["note", "first", "second"])
    expect(clerk.page.locator("main button")).to_have_text(["Dismiss"])
    clerk.press("Dismiss", "Confirm")
    clerk.visit(f"routes/orders/record?key={changed}")
    clerk.sees("owner decided: Dismiss")

    site.erp.requests.clear()
    clerk.visit(f"routes/orders/record?key={same}")
    clerk.press("Reprocess with fresh data")
    clerk.sees("Nothing sent", "creates a record only once", "Nothing was written to the target")
    clerk.does_not_see("Succeeded")
    sell(site, same, note="first", state="cancelled")
    clerk.press(same, "Run 1", "Reprocess with stored data")
    clerk.sees("now lies outside the data filter")
    clerk.press("Confirm")
    clerk.sees("Nothing sent")
    assert site.erp.writes == []

    clerk.visit("routes/orders/transfer")
    clerk.page.get_by_label("Keys").fill("T1, T2;T3\nT4,T5, T6\nT7")
    clerk.press("Transfer")
    clerk.sees("Failed", "T1, T2, T3, T4, T5, T6, T7: the source has no such record")
    assert [case.key for case in site.workspace.cases()] == [refused]
    assert [one.kind for one in site.workspace.status().incidents] == ["open_cases"]


def test_a_case_shows_the_request_that_is_in_doubt_and_the_message_that_waits_behind_it(site, open_console):
    lose_the_answer(site, stored=True)
    site.run("orders")
    site.write("routes/queued.yaml", {"source": QUEUE, "target": "erp", "steps": [order_step()]})
    site.erp.faults.append(Fault(**NEW_ORDER, status=400))
    place(site, 7, note="deliver")
    place(site, 7, note="cancel it")
    assert counts(site.run("queued")) == {"clarification": 1, "blocked": 1}
    clerk = open_console()
    clerk.follow_first_link()
    clerk.press("Cases", "W1")
    clerk.sees("From an earlier run, and still in doubt", "POST Orders", "HTTP 502", '"NumAtCard": "W1"')

    clerk.search("w7")
    clerk.sees("1 message with this text has been received and waits")
    clerk.press("W7", "Retry with stored data")
    clerk.sees("has changed in the source", "cancel it")
    assert "W7" not in booked(site)


def test_a_job_has_no_request_that_never_went_out(site):
    site.settings(erp=QUICK)
    customer = CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]}
    import_orders(site, customer, order_step({"from": "Steps.customer.CardCode"}))

    def requests(number, **changes):
        place(site, number, **changes)
        report = site.run("orders")
        (job,) = site.workspace.history(limit=1, details=True)
        shown = [(one.method, one.request) for one in job.exchanges if one.step == "customer"]
        sent = [one.method for one in site.erp.writes if "BusinessPartners" in one.target]
        assert [method for method, _ in shown if method != "FIND"] == sent
        return counts(report), shown

    requests(1, phone="1")
    assert requests(2, phone="1") == ({"succeeded": 1}, [("FIND", None)])
    site.erp.faults.append(Fault(method="PATCH", status=400))
    assert requests(2, phone="2") == ({"clarification": 1}, [("PATCH", {"Phone1": "2"})])
    site.erp.update("BusinessPartners", buyers(site)[0]["CardCode"], {"Phone1": "theirs"})
    assert requests(1, phone="3") == ({"conflict": 1}, [])
