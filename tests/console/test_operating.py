from playwright.sync_api import expect

from tests.console.situations import deactivated, doubt_orders, reject_items, suspend_cleanup
from tests.delivery.orders import CUSTOMER, QUEUE, booked, buyers, import_orders, order_step, place
from tests.delivery.test_dispatch import HANDED, NOTES
from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, event, send
from tests.site import when
from waybill.config import json_codec


def test_a_cleanup_is_discarded_and_then_released_without_javascript(site, open_console):
    suspend_cleanup(site)
    clerk = open_console(java_script_enabled=False)
    clerk.follow_first_link()
    clerk.sees("15 of 40 transmitted records")
    clerk.press("Decide")
    first = clerk.page.locator("[name=run]").input_value()
    clerk.press("Discard")
    clerk.sees("15 records stay as they are", "Cleanup declined", "Discarded by owner")

    clerk.press("Start run")
    clerk.page.get_by_label("Report records outside the data filter").check()
    clerk.press("Start")
    clerk.sees("Cleanup suspended")
    stale = {"run": first, "count": 15, "decision": "release"}
    assert clerk.post("routes/items/cleanup", stale).status_code == 409
    assert deactivated(site) == 0
    site.shop.delay = 0.6  # so that the page has to refresh itself
    clerk.press("Decide", "Release")
    clerk.sees("15 succeeded")
    assert deactivated(site) == 15

    clerk.visit(f"history?route=items&run={int(first) - 1}")
    clerk.sees("Full run #", "Cleanup declined")
    clerk.press(f"Run {first}")
    clerk.sees("Cleanup for")


def test_cases_are_offered_what_fits_them_and_are_settled(site, open_console):
    reject_items(site, "bad", "A00001", "A00002", "A00003")
    doubt_orders(site)
    clerk = open_console()
    page, offered = clerk.page, clerk.page.locator("main form[method=post] button")
    clerk.follow_first_link()

    clerk.press("See cases", "W1")
    clerk.sees("HTTP 502", '"NumAtCard": "W1"', "buyer1@example.com")
    expect(offered).to_have_text(["It is there", "It is not there", "Dismiss"])
    clerk.press("It is there")
    entry = str(site.erp.records("Orders")[0]["DocEntry"])
    page.get_by_label("Its key in the target").fill("999999")
    clerk.press("Confirm")
    clerk.sees("The target has no record")
    page.get_by_label("Its key in the target").fill(entry)
    clerk.press("Confirm")
    clerk.sees("Run ended")
    clerk.press("Cases", "W2", "It is not there", "Confirm")
    clerk.sees("1 succeeded")
    assert booked(site) == {"W1": 1, "W2": 1}
    clerk.search(entry)
    clerk.press("W1")
    clerk.sees("owner decided: It is there")

    clerk.press("Cases")
    expect(offered).to_have_text(["Retry with fresh data", "Retry with stored data", "Dismiss"])
    clerk.press("List all 3, or choose some")
    page.get_by_label("Select A00001").check()
    clerk.press("Dismiss", "Confirm")
    clerk.sees("1 case dismissed")
    again = {"key": "A00001", "decision": "dismiss", "confirmed": "yes"}
    assert clerk.post("routes/items/decide", again).status_code == 409
    site.shop.reject = None
    clerk.press("Retry with fresh data", "Confirm")
    clerk.sees("2 succeeded")
    assert site.workspace.cases() == []
    assert "A00001" not in site.articles()


def test_a_conflict_is_decided_and_a_pasted_record_is_transferred(site, open_console):
    customer = CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]}
    import_orders(site, customer, order_step({"from": "Steps.customer.CardCode"}))
    place(site, 1, phone="1")
    site.run("orders")
    site.erp.update("BusinessPartners", buyers(site)[0]["CardCode"], {"Phone1": "2"})
    place(site, 1, phone="3")
    assert site.run("orders").status == "conflict"
    record = site.workspace.cases(details=True)[0].source | {"number": "W9"}
    clerk = open_console()
    clerk.follow_first_link()

    clerk.press("Cases", "W1")
    expect(clerk.page.locator("main button")).to_have_text(["Keep ours", "Keep theirs", "Dismiss"])
    clerk.press("Keep ours", "Confirm")
    clerk.sees("1 succeeded")
    assert buyers(site)[0]["Phone1"] == "3"

    clerk.visit("routes/orders/transfer")
    clerk.page.get_by_label("Source record").fill("{oops")
    clerk.press("Transfer")
    clerk.sees("not valid JSON")
    expect(clerk.page.get_by_label("Source record")).to_have_value("{oops")
    clerk.page.get_by_label("Source record").fill(json_codec.pretty(record))
    clerk.press("Transfer")
    clerk.sees("1 succeeded")
    assert booked(site)["W9"] == 1


def test_runs_are_started_followed_and_cancelled_and_switches_work(site, open_console):
    site.settings(shop={"concurrency": 1})
    site.route(source={"change_filter": [when("UpdateDate", "since_last_run")]}, name="Items")
    site.shop.delay = 0.4
    clerk = open_console()
    page = clerk.page
    clerk.follow_first_link()

    page.get_by_role("switch", name="Automation of Items").click()
    expect(page.get_by_role("switch")).to_be_checked()
    assert site.workspace.status().routes[0].automation == "active"
    site.workspace.pause("shop")
    page.reload()
    clerk.sees("Connection paused")
    assert "connection is paused" in clerk.post("routes/items/start", {"type": "full"}).text
    clerk.press("Free connection", "Items")
    page.get_by_role("switch").click()
    clerk.sees("Automation paused")

    clerk.press("Start run")
    expect(page.get_by_label("Incremental")).to_be_checked()
    clerk.press("Start")
    clerk.sees(" of 40 jobs")
    assert "already requested" in clerk.post("routes/items/start", {"type": "full"}).text
    clerk.press("Cancel run")
    clerk.sees("The run is cancelled")
    assert len(site.articles()) < 40

    clerk.press("Start run", "Start")
    expect(page.get_by_role("progressbar")).to_be_visible()
    site.shop.delay = 0
    clerk.sees("Run ended", "Succeeded")
    assert len(site.articles()) == 40

    site.shop.requests.clear()
    clerk.press("Overview", "Items", "Transfer individually")
    page.get_by_label("Keys").fill("A00002\n A00003 \n\nA00002")
    clerk.press("Transfer", "Open in history")
    clerk.page.get_by_role("link", name="A00002").click()
    clerk.press("Reprocess with stored data")
    clerk.sees("1 succeeded")
    assert site.written() == ["A00002", "A00002", "A00003"]


def test_a_route_tells_what_holds_it_up_and_pausing_a_dispatch_asks_first(site, open_console):
    site.settings(erp=SIGNED, timezone="Asia/Tokyo")
    site.write(".env", f"ERP_PASSWORD=wrong\nSHOP_TOKEN={site.shop.token}\nHOOK_SECRET={SECRET}\n")
    site.route(triggers=[ON_CHANGE, {"type": "schedule", "daily": True, "at": "03:07", "run": "full"}])
    site.write("routes/inbound.yaml", {"source": QUEUE, "dispatch": {"rules": [{"to": "notes"}]}})
    site.write("routes/notes.yaml", {"source": HANDED, "target": "shop", "steps": [NOTES]})
    assert site.run().status == "failed"
    site.workspace.resume("inbound")
    clerk = open_console()
    send(clerk.served, event("A00001"))
    clerk.follow_first_link()

    clerk.sees("Connection blocked")
    clerk.page.get_by_role("switch", name="Automation of inbound").click()
    clerk.sees("no longer supplied: notes")
    assert site.workspace.status("inbound").routes[0].automation == "active"
    clerk.press("Pause")
    clerk.sees("The automation of “inbound” is paused")
    clerk.press("items")
    clerk.sees(
        "The connection erp is blocked", "Would be", "03:07", "1 waiting", "No jobs in the last 24 hours"
    )
    clerk.press("Overview", "notes")
    clerk.sees("Transfer individually")
    expect(clerk.page.get_by_text("Start run")).to_have_count(0)
    clerk.press("Overview", "inbound", "Start run")
    clerk.sees("Empty the queue", "Maximum records")
