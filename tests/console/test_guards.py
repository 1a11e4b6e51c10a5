from urllib.parse import quote

from playwright.sync_api import expect

from tests.console.situations import deactivated, reject_items, suspend_cleanup
from waybill.console.routing import PAGES

MARKUP = '"><img src=x id=injected></pre></textarea><b id=injected>'


def test_only_full_rights_and_our_own_pages_change_anything(site, open_console):
    suspend_cleanup(site)
    reject_items(site, "bad", "A00001")
    reader = site.workspace.create_token("reader", execution="read")
    outsider = site.workspace.create_token("outsider", configuration="full")
    clerk = open_console()
    page, before = clerk.page, site.workspace.status()
    site.shop.requests.clear()

    headers = clerk.visit("cases").headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    for token, refusal in [("wrong", "not valid"), (outsider, "no rights on execution")]:
        clerk.sign_in(token)
        clerk.sees(refusal)
    clerk.sign_in(reader)
    clerk.sees("A00001")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], reader in cookie["value"]) == (True, "Lax", False)
    for path in [
        *("", "cases", "routes/items", "routes/items/cleanup", "routes/items/cases"),
        *("routes/items/record?key=A00001", "routes/items/record?key=A00002"),
    ]:
        clerk.visit(path)
        assert page.locator("main button:disabled").count() > 0
        assert page.locator("main form[method=post] button:enabled").count() == 0

        forms = page.locator("main form[method=post]")
        assert forms.count() == forms.locator("[name=once]").count()
    clerk.visit("search?q=A000&sources=yes")
    clerk.sees("In the source systems")

    posts = [path[1:].format(route="items") for method, path, _ in PAGES if method == "POST"]
    form = {"to": "active", "key": "A00002", "keys": "A00002", "every": "on", "decision": "dismiss"}
    assert {clerk.post(path, form | {"confirmed": "yes"}).status_code for path in posts} == {403}

    site.workspace.revoke_token("reader")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()
    assert clerk.post("routes/items/automation", form).headers["location"] == "/console/sign-in"

    clerk.follow_first_link()
    clerk.sees("Something is waiting")
    for foreign in [
        {"origin": site.shop.url},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
        {"accept": "*/*"},
    ]:
        for path in ("routes/items/automation", "sign-out"):
            assert clerk.post(path, form, **foreign).status_code == 403
    assert clerk.post("sign-in", {"token": "x" * 5000}).status_code == 413
    elsewhere = {"token": clerk.served.token, "then": site.shop.url}
    assert clerk.post("sign-in", elsewhere).headers["location"] == "/console/"
    for path in ["routes/none", "history?route=items&run=99", "history?run=x", "progress", "static/none"]:
        assert clerk.visit(path).status == 404

    for path, refusal in {
        "search?q=" + "x" * 201: "A search takes up to",
        "search?q=A&page=9999": "narrow it",
        "search?q=%00'%5C(%FF&sources=yes": "In the source systems",
        "cases?route=none": "No route",
        "cases?page=0&state=odd": "No open case matches",
        "history?from=31.12.2026": "is not a date",
        "history?from=0001-01-01&to=9999-12-31&page=999999999": "No jobs found",
        "routes/items/cases?cause=gone": "No open case matches",
    }.items():
        assert refusal in clerk.get(path).text, path

    (was,), (route,) = before.routes, site.workspace.status().routes
    assert (route.automation, route.open_cases, route.recent_runs) == ("paused", 1, was.recent_runs)
    assert (deactivated(site), site.shop.writes) == (0, [])

    clerk.visit("")
    clerk.press("Sign out")
    clerk.follow_first_link()
    clerk.sees("used up")


def test_markup_shows_as_text_and_pages_fit_a_phone(site, open_console):
    site.rest_route(
        [{"ItemCode": MARKUP, "ItemName": MARKUP}], source={"label": "{{ItemName}}!"}, name=MARKUP
    )
    site.shop.reject = lambda _, article: f"{article['name']} is not allowed"
    (job,) = site.run().problems
    clerk = open_console(viewport={"width": 375, "height": 700})
    clerk.follow_first_link()

    def shows_it_as_text():
        clerk.sees(MARKUP)
        assert clerk.page.locator("#injected").count() == 0
        assert clerk.page.locator("html").evaluate("page => page.scrollWidth") <= 375

    key = quote(MARKUP, safe="")
    for path in [
        *("", "routes/items", "routes/items/start", "routes/items/transfer", "cases"),
        *(f"history?key={key}", "history?route=items&run=1", f"routes/items/job?key={key}&run=1&id={job.id}"),
        *(f"search?q={key}", f"search?q={key}&sources=yes", f"history?q={key}", f"cases?q={key}"),
        *("routes/items/cases", f"routes/items/record?key={key}"),
    ]:
        clerk.visit(path)
        shows_it_as_text()
    clerk.press("Dismiss")
    shows_it_as_text()
    clerk.press("Cancel", "Retry with stored data")
    clerk.sees("Run ended")
    shows_it_as_text()
