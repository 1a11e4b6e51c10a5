"""A scan is complete only if it can show so, however a server pages and ends its list."""

import time
from itertools import product
from types import SimpleNamespace

import pytest

from tests.connectors.sending import change, deliver, told, using
from tests.mock import mock_server
from tests.shopware.routes import connect
from tests.site import counts, when
from waybill.config.errors import WaybillError
from waybill.connectors.answers import member
from waybill.connectors.protocols import Query
from waybill.connectors.scans import KeySet, complete_scan
from waybill.sandbox import Fault, Sandbox

OFFSET, PAGE = {"type": "offset", "size": 4}, {"type": "page", "size_param": "limit", "size": 4}
CURSOR = {"type": "cursor", "path": "$.next", "size_param": "limit", "size": 4}
LINK = {"type": "next_link", "path": "$.link"}
STYLES = pytest.mark.parametrize("paging", [OFFSET, PAGE, CURSOR, LINK], ids=lambda paging: paging["type"])
NO_ROUTE = (404, {"message": "no Route matched with those values"})


def products(count):
    return [{"ItemCode": f"P{number:03}", "ItemName": "x"} for number in range(count)]


def codes(records):
    return [record["ItemCode"] for record in records]


@pytest.fixture
def box():
    with Sandbox(items=3) as running:
        yield running


@pytest.fixture
def web(site):
    """A list of ten in all styles of paging, with a total unless the test takes it away."""

    def page(request):
        query = request.query
        size = int(query.get("limit", 4))
        start = int(query.get("offset") or query.get("cursor") or (int(query.get("page", 1)) - 1) * size)
        body = {"items": web.rows[: web.window][start : start + size]}
        if start + size < len(web.rows[: web.window]):
            body |= {"next": start + size, "link": f"products?offset={start + size}"}
        return body | ({"total": len(web.rows)} if web.states_total else {})

    def use(paging=None, **options):
        site.connect("web", {"type": "rest", "url": server.url, "paging": paging, "retries": 0} | options)

    def route(**source):
        own = {"connection": "web", "endpoint": "products", "records": "$.items", "key": "ItemCode"}
        site.route(source=own | source, rows=[{"to": "event", "from": "EventType"}])

    def scan(paging, *, thorough=False, **options):
        use(paging, **options)
        query = Query("products", ["ItemCode"], records=lambda body: member(body, "items"), thorough=thorough)
        return read_all(site, "web", query)

    with mock_server() as server:
        server.answer = page
        web = SimpleNamespace(rows=products(10), window=None, states_total=True, server=server)
        web.page, web.use, web.route, web.scan = page, use, route, scan
        yield web


def read_all(site, name, query):
    async def read(connector):
        return [record async for page in complete_scan(connector, query) for record in page.records]

    return using(site, name, read)


def after_first_page(web, action):
    def answer(request):
        body = web.page(request)
        web.server.answer = web.page
        action()
        return body

    web.server.answer = answer


def past_the_end(web, answer):
    web.server.answer = lambda request: web.page(request) if web.page(request)["items"] else answer


@STYLES
def test_a_list_that_ends_short_of_its_total_is_incomplete(web, paging):
    web.window = 8
    with pytest.raises(WaybillError, match="states a total of 10 records, and ended after 8"):
        web.scan(paging)
    assert len(web.scan(paging | {"total": False})) == 8


@pytest.mark.parametrize(
    ("body", "headers", "total"),
    [
        ({"total_count": 12}, {}, None),
        ({"meta": {"pagination": {"total": 12}}}, {}, None),
        ({"count": 4, "totalResults": "12"}, {}, None),
        ({}, {"X-WP-Total": "12"}, None),
        ({"treffer": 12}, {}, "$.treffer"),
    ],
)
def test_where_a_total_can_stand(web, body, headers, total):
    web.states_total = False
    web.server.answer = lambda request: (200, web.page(request) | body, headers)
    with pytest.raises(WaybillError, match="total of 12"):
        web.scan(PAGE | {"total": total})


@pytest.mark.parametrize("total", [len, lambda _: 8], ids=["of the page", "capped"])
def test_a_total_that_is_too_low_does_not_end_the_list(web, total):
    web.server.answer = lambda request: (page := web.page(request)) | {"total": total(page["items"])}
    assert web.scan(PAGE) == web.rows


@pytest.mark.parametrize(
    ("paging", "name", "second"),
    [
        (PAGE, "count", (500, {"message": "a record cannot be shown"})),
        (PAGE, "total", (403, {})),
        (PAGE, "count", b"<html>Maintenance</html>"),
        (PAGE, "count", {"items": products(4), "count": 4}),  # the server ignores `page`
        (CURSOR, "count", (400, {"message": "the cursor has expired"})),
        (LINK, "count", (404, {})),
    ],
)
def test_the_first_pages_own_length_excuses_no_failure_of_the_second(web, paging, name, second):
    web.states_total = False
    web.server.answer = lambda request: second if web.server.requests[1:] else web.page(request) | {name: 4}
    with pytest.raises(WaybillError):
        web.scan(paging)


@pytest.mark.parametrize(
    ("name", "total", "end"),
    [("count", None, (404, {})), ("count", "$.count", None), ("total", None, None)],
)
def test_a_list_of_one_page_ends_at_its_total(web, name, total, end):
    page = {"items": products(3), name: 3}
    web.server.answer = lambda _: end if end and web.server.requests[1:] else page
    assert web.scan(PAGE | {"total": total}) == products(3)


def test_a_capped_total_excuses_nothing_while_more_is_said_to_follow(web):
    more = {"total": 8, "has_more": True}
    web.server.answer = lambda request: (400, {}) if web.server.requests[2:] else web.page(request) | more
    with pytest.raises(WaybillError):
        web.scan(PAGE)


def test_keys_are_told_apart_beyond_the_first_100_000():
    keys, seen = [f"Größe {number}" for number in range(130_000)], KeySet()
    assert not any(seen.add(keys[start : start + 10_000]) for start in range(0, len(keys), 10_000))
    again = {keys[0], keys[99_999], *keys[100_000::7]}
    assert (seen.add([*again, "new", None]), seen.add(["new", "newer"])) == (again, {"new"})


def test_a_short_list_deactivates_nothing_and_keeps_the_position(site, web):
    web.use(OFFSET, delta_token={"param": "since", "path": "$.token"})
    web.route(on_exit="deactivate")
    web.server.answer = lambda request: web.page(request) | {"token": f"at-{web.window}"}
    site.run()
    web.window = 8
    report = site.run(full=True, cleanup=True)
    assert (report.status, "incomplete" in report.reason, site.shop.writes) == ("failed", True, [])
    web.window = None
    assert (site.run().reason, web.server.requests[-1].query["since"]) == (None, "at-None")


def test_a_second_scan_that_is_short_proves_no_record_gone(site, web):
    web.use(OFFSET)
    web.route(on_exit="deactivate")
    site.run()
    web.rows.pop()

    def answer(request):  # whole for the run's own scan, which has three pages
        web.window = 4 if len(web.server.requests) > 3 else None
        return web.page(request)

    web.server.requests.clear()
    web.server.answer = answer
    assert ("incomplete" in site.run(cleanup=True).cleanup.reason, site.shop.writes) == (True, [])


def test_a_find_in_a_short_list_creates_nothing(site, web):
    web.use(OFFSET)
    web.window = 8
    rows, find = [{"to": "ItemCode", "value": "P009"}], [when("ItemCode", "equals", {"from": "ItemName"})]
    site.erp.update("Items", "A00001", {"ItemName": "P009"})
    source = {"filter": [when("ItemCode", "equals", "A00001")]}
    site.route(source=source, target="web", step={"path": "products", "mappings": rows, "find": find})
    assert counts(site.run()) == {"clarification": 1}
    assert {request.method for request in web.server.requests} == {"GET"}


@pytest.mark.parametrize("states_total", [True, False])
def test_a_key_on_two_pages_is_incomplete(web, states_total):
    web.rows[4], web.states_total = web.rows[3], states_total
    with pytest.raises(WaybillError, match='"P003" came twice'):
        web.scan(PAGE)


def test_a_key_on_two_pages_of_the_service_layer_is_incomplete(site):
    first, _, third, fourth = products(4)
    pages = {
        "ItemCode%20gt": {"value": [first, fourth]},
        "": {"value": [first, third], "@odata.nextLink": "x"},
    }
    for match, body in pages.items():
        site.erp.faults.append(Fault(match=f"Items.*{match}", status=200, body=body, times=None))
    with pytest.raises(WaybillError, match='"P000" came twice'):
        read_all(site, "erp", Query("Items", ["ItemCode"]))


@pytest.mark.parametrize(
    ("paging", "states_total", "how"),
    [*product([OFFSET, PAGE], [True, False], ["edited", "deleted", "replaced"]), (LINK, True, "deleted")],
)
def test_a_row_that_leaves_a_page_that_was_read_costs_no_other(web, paging, states_total, how):
    web.states_total, first = states_total, web.rows[0]
    last = {"edited": [first], "deleted": [], "replaced": [{"ItemCode": "NEW"}]}[how]
    after_first_page(web, lambda: setattr(web, "rows", web.rows[1:] + last))
    assert set(codes(web.scan(paging, thorough=True))) == {"P000", *codes(web.rows)}


def test_rows_that_are_added_in_front_cause_no_second_reading(web):
    after_first_page(web, lambda: web.rows.insert(0, {"ItemCode": "NEW"}))
    assert set(codes(web.scan(PAGE))) == set(codes(products(10)))
    assert len(web.server.requests) == 3


def test_a_date_as_position_passes_no_row_that_a_shift_has_hidden(site, web):
    web.use(PAGE)
    web.route(change_filter=[when("changed", "since_last_run")])
    web.rows, web.states_total = [row | {"changed": "2020-01-01"} for row in web.rows], False
    after_first_page(web, lambda: web.rows.pop(0))
    assert (counts(site.run()), "P004" in site.articles()) == ({"succeeded": 10}, True)


ENDS = [
    {"items": products(10)[8:]},
    (400, {"code": "rest_post_invalid_page_number"}),
    (404, {"detail": "Invalid page."}),
    (204, b""),
    {"items": None},
    {},
    [],
]


@pytest.mark.parametrize("end", ENDS)
def test_the_ways_in_which_a_list_ends_after_a_short_page(web, end):
    web.states_total = False
    past_the_end(web, end)
    assert web.scan(PAGE, thorough=True) == web.rows


@pytest.mark.parametrize(
    "end", [{"items": products(8)[4:]}, (404, {}), {"message": "none"}, (500, b"<html>")]
)
def test_after_a_full_page_only_the_total_excuses_an_odd_end(web, end):
    web.rows = products(8)
    past_the_end(web, end)
    assert web.scan(PAGE) == web.rows
    web.states_total = False
    with pytest.raises(WaybillError):
        web.scan(PAGE)


@pytest.mark.parametrize(
    ("last", "following"),
    [({"next": 99, "has_more": False}, None), ({"next": 99}, {"items": [], "next": 99})],
)
def test_the_ways_in_which_a_cursor_ends(web, last, following):
    web.states_total = False
    web.server.answer = lambda request: (
        following
        if request.query.get("cursor") == "99"
        else last
        | {
            **web.page(request),
            **({} if request.query.get("cursor") == "8" else {"has_more": True}),
        }
    )
    assert web.scan(CURSOR) == web.rows


def test_a_cursor_at_another_path_is_not_taken_for_the_end(web):
    web.server.answer = lambda _: {"items": web.rows, "has_more": True, "after": 10}
    with pytest.raises(WaybillError, match="more follows"):
        web.scan(CURSOR)


@pytest.mark.parametrize("records", [lambda _: [], lambda number: products(2)[number % 2 :][:1]])
def test_endless_paging_ends(web, monkeypatch, records):
    monkeypatch.setattr("waybill.connectors.scans.MOST_IDLE_PAGES", 20)
    web.server.answer = lambda _: {"items": records(number := len(web.server.requests)), "next": number}
    with pytest.raises(WaybillError, match="does not end"):
        web.scan(CURSOR)


@pytest.mark.parametrize(("before", "burst"), [(2, 0), (150, 0), (150, 300)])
def test_a_number_that_commits_late_is_read(site, web, before, burst):
    def numbered(numbers):
        return [{"ItemCode": f"P{number}", "id": number} for number in numbers]

    web.use({"type": "none"})
    web.route(change_filter=[when("id", "since_last_run")])
    web.server.answer = lambda _: {"items": web.rows}
    web.rows = numbered([*range(before), *[before + 1] * (not burst)])
    site.run()
    if burst:
        web.rows += numbered(range(before + 1, before + burst))
        site.run()
    web.rows += numbered([before])
    site.run()
    assert site.written() == [f"P{before}"]
    assert counts(site.run()) == {"skipped": min(len(web.rows), 100)}


def test_a_gateways_404_makes_a_record_wait_and_deletes_nothing(site, web):
    web.use(OFFSET)
    web.route(fetch_one="products/{{key}}")
    web.server.answer = lambda _: (404, {"statusCode": 404, "message": "Resource not found"})
    site.workspace.activate()
    assert counts(site.workspace.route("items").transfer("P001")) == {"blocked": 1}
    web.server.answer = lambda _: NO_ROUTE
    assert told(deliver(site, "web", change("DELETE", "products/P001"))) == ["rejected"]


@pytest.mark.parametrize("paging", [OFFSET, PAGE, CURSOR], ids=lambda paging: paging["type"])
@pytest.mark.parametrize("trouble", ["bytes", "504"])
def test_pages_shrink_in_the_middle_of_a_list(web, monkeypatch, paging, trouble):
    monkeypatch.setattr("waybill.connectors.page_size.MAX_PAGE_BYTES", 20_000)
    web.rows = products(14) + [row | {"ItemName": "x" * 3000} for row in products(90)[14:]]
    web.rows[30]["ItemName"] *= 10  # larger than a page may be

    def answer(request):
        page = web.page(request)
        return (504, b"") if trouble == "504" and len(str(page["items"][1:])) > 18_000 else page

    web.server.answer = answer
    assert web.scan(paging | {"size": 14}, thorough=True) == web.rows
    assert min(int(request.query["limit"]) for request in web.server.requests) == 1


def test_page_numbers_do_not_shrink_where_the_server_ignores_the_size(web):
    def answer(request):
        request.query.pop("limit")
        return (504, b"") if len(web.server.requests) == 2 else web.page(request)

    web.server.answer, web.states_total = answer, False
    with pytest.raises(WaybillError, match="did not fit together"):
        web.scan(PAGE)


def test_a_page_that_times_out_shrinks_and_grows_back(web):
    web.rows = products(200)
    web.server.answer = lambda request: time.sleep(len(web.server.requests) == 1 and 1) or web.page(request)
    assert web.scan(OFFSET | {"size": 8}, timeout=0.5) == web.rows
    sizes = [request.query["limit"] for request in web.server.requests]
    assert sizes[:2] + sizes[-1:] == ["8", "2", "8"]


@pytest.mark.parametrize("name", ["erp", "web"])
def test_the_service_layer_and_shopware_shrink_too_and_name_page_size(site, name):
    connect(site, retries=0) if name == "web" else site.settings(erp={"retries": 0})
    system, query = (
        (site.erp, Query("Items", ["ItemCode"])) if name == "erp" else (site.box.shopware, Query("country"))
    )
    whole = read_all(site, name, query)
    system.faults.append(fault := Fault(match=query.endpoint, status=504, times=3))
    assert (read_all(site, name, query), fault.fired) == (whole, 3)
    system.faults.append(Fault(match=query.endpoint, status=504, times=4))
    with pytest.raises(WaybillError, match="even for a page of 7; lower the connection's page_size"):
        read_all(site, name, query)
