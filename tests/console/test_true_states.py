"""What the pages say of outages, runs and cleanups is what the systems have seen."""

import re
import threading

from playwright.sync_api import expect

from tests.console.situations import deactivated, suspend_cleanup
from tests.site import wait_until
from waybill.sandbox import Fault

HOURLY = [{"type": "schedule", "cron": "25 * * * *", "run": "full"}]


def hold(system, **which):
    """The matching requests wait until the event is set."""
    go_on = threading.Event()
    system.faults.append(fault := Fault(call=lambda: go_on.wait(60), times=None, **which))
    return fault, go_on


def test_an_outage_names_the_system_what_waits_and_what_comes_next(site, open_console):
    site.settings(shop={"retries": 0}, environment="Live")
    site.route(name="Items", triggers=HOURLY)
    site.run()
    site.run()
    clerk = open_console()
    clerk.open_first_link()
    clerk.double_click("Open the console")
    clerk.sees("Nothing needs attention", "Nothing to do")
    assert clerk.page.title() == "Nothing needs attention · Live · Waybill"

    for code in ("A00001", "A00002", "A00003"):
        site.erp.update("Items", code, {"ItemName": "New"})
    site.shop.faults.append(Fault(drop=True, times=None))
    site.workspace.resume("items")
    report = site.run()
    assert (report.status, '"shop" is not available' in report.reason) == ("failed", True)
    clerk.page.reload()
    clerk.sees("A system is away", "“shop” is away", "Since", "Items: 3 records", "No run starts by itself")
    clerk.does_not_see("ServerDisconnected")
    clerk.press("Items: 3 records")
    clerk.sees("A00001 New", "Waits for the next run")
    clerk.press("Items")
    clerk.sees("Failed", "6.98%", "None, though one is due at", "runs without Prefect")
    shown = site.command("status", "items").output
    assert re.search("Next execution: none at .*, because the service runs without Prefect", shown)
    site.workspace.pause("shop")
    clerk.page.reload()
    clerk.sees('The connection "shop" is paused')
    clerk.does_not_see("waybill ")

    site.shop.faults.clear()
    clerk.press("Free connection", "Items", "Start run")
    clerk.double_click("Start")
    clerk.sees("3 succeeded")
    assert [run.status for run in site.workspace.status().routes[0].recent_runs[:2]] == [
        "succeeded",
        "failed",
    ]

    clerk.visit("routes/items/record?key=nothing")
    clerk.press("Items")
    assert clerk.visit("no/such/page").status == 404
    clerk.press("To the overview")
    clerk.does_not_see("is away")


def test_a_release_that_is_cancelled_leaves_true_numbers_and_a_rest_that_waits(site, open_console):
    site.settings(shop={"concurrency": 1})
    suspend_cleanup(site)
    clerk = open_console()
    page = clerk.page
    clerk.follow_first_link()
    clerk.press("Decide")
    stale = {"run": page.locator("[name=run]").input_value(), "count": 15, "decision": "discard"}
    held, go_on = hold(site.shop, method="PUT", skip=7)
    clerk.double_click("Release")
    wait_until(lambda: held.fired)
    clerk.sees("7 of 15 jobs")

    clerk.visit("routes/items/cleanup")
    clerk.sees("No cleanup waits")
    clerk.does_not_see("Decide")
    assert clerk.post("routes/items/cleanup", stale).status_code == 409
    page.get_by_role("button", name="Cancel run").click(no_wait_after=True)
    wait_until(lambda: site.workspace.status().routes[0].running[0].cancelled_by)
    go_on.set()
    clerk.sees("The run is cancelled", "Cancelled by owner", "7 of 32 transmitted records")
    clerk.does_not_see("Failed")
    assert deactivated(site) == 8
    expect(page.locator(".tiles > *", has_text="Jobs in 24 hours").locator("b")).to_have_text("48")

    assert clerk.post("routes/items/cleanup", stale).status_code == 409
    clerk.press("Decide", "Discard")
    clerk.sees("7 records stay as they are", "before the release was stopped: 8")
    assert (site.run(cleanup=True).status, deactivated(site)) == ("cleanup_suspended", 8)


def test_a_total_is_shown_only_once_it_is_known_and_a_page_says_when_it_is_out_of_date(site, open_console):
    site.settings(erp={"page_size": 10})
    site.shop.reject = lambda _, article: "no" if article["sku"] == "A00030" else None
    held, go_on = hold(site.erp, method="GET", match="/Items[?]", skip=2)
    clerk = open_console()
    clerk.follow_first_link()
    clerk.press("items", "Start run", "Start")
    clerk.sees("jobs done. The total is not known yet.")
    assert held.fired
    clerk.page.clock.install()
    clerk.press("Cases")
    clerk.sees("No open cases")
    go_on.set()
    wait_until(site.workspace.cases)
    clerk.page.clock.fast_forward(20_000)
    expect(clerk.page.get_by_text("Something has changed")).to_be_visible()
    clerk.press("Reload")
    clerk.sees("1 case of one cause")
    clerk.page.route("**/cases", lambda request: request.abort())
    clerk.page.clock.fast_forward(20_000)
    expect(clerk.page.get_by_text("The service does not answer")).to_be_visible()
