import pytest
from playwright.sync_api import expect

from tests.site import counts
from waybill.sandbox import Sandbox


@pytest.fixture
def box():
    with Sandbox(items=600) as running:
        yield running


def test_600_cases_are_two_causes_and_one_decision_clears_each(site, open_console):
    for number, code in enumerate(site.codes()):
        site.erp.update("Items", code, {"ForeignName": "AT" if number < 400 else "CH"})
    site.write("tables/countries.yaml", {"entries": {"DE": "de"}})
    site.route(rows=[{"to": "country", "from": "ForeignName", "transform": [{"table": "countries"}]}])
    site.run()
    first = site.workspace.cases(keys=["A00400"])[0].finished_at
    assert counts(site.run()) == {"clarification": 600}
    assert site.workspace.cases(keys=["A00400"])[0].since == first
    clerk = open_console(viewport={"width": 1280, "height": 800})
    page = clerk.page
    clerk.follow_first_link()

    clerk.press("See cases")
    clerk.sees("600 cases of 2 causes", "The value table “countries” has no entry for “AT”", "Who can do it")
    expect(page.get_by_role("button", name="Dismiss").first).to_be_in_viewport()
    clerk.press("List all 400, or choose some", "Next page")
    clerk.sees("Page 2 of 8")
    page.get_by_role("checkbox").nth(49).check()
    expect(page.get_by_role("button", name="Dismiss")).to_be_in_viewport()
    clerk.press("Dismiss", "Cancel")
    clerk.sees("Page 2 of 8")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(1)
    expect(page.get_by_role("checkbox").nth(49)).to_be_checked()

    clerk.visit("history?q=a00400")  # the second run failed just as the first
    expect(page.locator("tbody tr")).to_have_count(1)
    clerk.visit("history?q=a00400&repeats=on")
    expect(page.locator("tbody tr")).to_have_count(2)
    clerk.visit("history?page=12")
    clerk.sees("Previous page")
    clerk.does_not_see("Next page")
    clerk.visit("history?to=2020-01-01")
    clerk.sees("No jobs found")

    clerk.visit("cases?q=A00123")
    clerk.sees("1 case of one cause")
    site.write("tables/countries.yaml", {"entries": {"AT": "at"}})
    site.workspace.activate()
    clerk.press("Cases", "Retry with fresh data")
    clerk.double_click("Confirm")
    clerk.sees("400 succeeded")
    clerk.press("See cases", "Dismiss")
    clerk.double_click("Confirm")
    clerk.sees("200 cases dismissed", "No open cases")
    assert (len(site.shop.writes), len(site.articles()), site.workspace.cases()) == (400, 400, [])
