import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.site import counts
from waybill import ConfigError
from waybill.sandbox import Fault

PRODUCTS = [{"ItemCode": f"P{number:03}", "ItemName": f"Product {number}"} for number in range(23)]
PAGINGS = [
    {"type": "next_link", "path": "$.next"},
    {"type": "link_header"},
    {"type": "cursor", "path": "$.next_cursor"},
    {"type": "page", "size_param": "limit"},
    {"type": "offset"},
]


def use_auth(site, kind, **changes):
    shop = site.shop
    shop.auth = kind
    auth = {
        "basic": {"username": shop.username, "password": shop.password},
        "bearer": {"token": shop.token},
        "api_key": {"key": shop.api_key},
        "oauth2": {
            "token_url": shop.token_url,
            "client_id": shop.client_id,
            "client_secret": shop.client_secret,
        },
    }[kind]
    site.settings(shop={"auth": {"type": kind} | auth | changes})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("basic", {}),
        ("bearer", {}),
        ("api_key", {}),
        ("api_key", {"in": "query", "name": "api_key"}),
        ("oauth2", {}),
        ("oauth2", {"send_as": "basic"}),
    ],
)
def test_each_kind_of_auth(site, kind, options):
    use_auth(site, kind, **options)
    assert counts(site.run()) == {"succeeded": 40}
    assert site.shop.logins == (kind == "oauth2")
    assert "practice-" not in site.stored_text().replace("practice-client", "")


@pytest.mark.parametrize(
    ("kind", "secret"),
    [("basic", "password"), ("bearer", "token"), ("api_key", "key"), ("oauth2", "client_secret")],
)
def test_wrong_credentials_are_offered_once_and_no_job_is_lost(site, kind, secret):
    use_auth(site, kind, **{secret: "wrong-secret"})
    report = site.run()
    assert (report.status, counts(report), len(site.shop.requests)) == ("failed", {"blocked": 40}, 1)
    assert site.workspace.status().routes[0].backlog == 40
    use_auth(site, kind)
    assert counts(site.run()) == {"succeeded": 40}
    assert site.workspace.status().routes[0].backlog == 0


def test_a_token_that_expires_under_load_is_renewed_once(site):
    use_auth(site, "oauth2")
    site.shop.faults.append(Fault(method="PUT", skip=10, call=site.shop.expire_tokens))
    assert (counts(site.run()), site.shop.logins) == ({"succeeded": 40}, 2)


def test_a_secret_with_a_line_break_is_refused(site, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "abc\r\nX-Other: 1")
    with pytest.raises(ConfigError, match="line break"):
        site.run()


@pytest.mark.parametrize("paging", PAGINGS, ids=lambda paging: paging["type"])
def test_each_kind_of_paging_reads_every_record_once(site, paging):
    site.shop.paging, site.shop.page_size, site.shop.max_page_size = paging["type"], 5, 5
    site.settings(shop={"paging": paging})
    site.rest_route(PRODUCTS)
    assert counts(site.run()) == {"succeeded": 23}
    assert site.articles()["P022"] == {"sku": "P022", "name": "Product 22"}


@pytest.mark.parametrize(
    ("paging", "body", "message"),
    [
        (PAGINGS[0], {"items": [], "next": "products"}, "round in a circle"),
        (PAGINGS[0], {"items": [], "next": "http://127.0.0.1:1/api/products"}, "own address only"),
        (PAGINGS[4], {"items": PRODUCTS}, "two pages in a row are the same"),
        (PAGINGS[0], {"data": PRODUCTS}, 'such as "$.data"'),
        (PAGINGS[0], "<html>", "not JSON"),
    ],
)
def test_a_list_that_cannot_be_read_to_its_end_fails_the_run(site, paging, body, message):
    site.settings(shop={"paging": paging})
    site.rest_route([])
    site.shop.faults.append(Fault(method="GET", status=200, body=body, times=None))
    report = site.run()
    assert (report.status, message in report.reason) == ("failed", True)


@pytest.mark.parametrize("style", ["link_header", "next_link", "cursor", "page"])
def test_undeclared_paging_is_not_mistaken_for_the_whole_list(site, style):
    site.shop.paging, site.shop.page_size = style, 5
    site.rest_route(PRODUCTS)
    report = site.run()
    assert (report.status, "paging" in report.reason) == ("failed", True)
    site.settings(shop={"paging": {"type": "none"}})
    assert counts(site.run()) == {"succeeded": 5}


@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"status": 503}, {"drop": True, "after_commit": True}, {"hang": 2}]
)
def test_a_put_is_repeated_after_a_passing_fault(site, fault):
    site.settings(shop={"timeout": 0.5})
    site.shop.faults.append(Fault(method="PUT", skip=3, times=2, **fault))
    assert counts(site.run()) == {"succeeded": 40}
    assert sorted(site.articles()) == site.codes()


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 4, usegmt=True)])
def test_retry_after_holds_the_whole_connection_back(site, header):
    site.shop.faults.append(Fault(method="PUT", status=429, headers={"Retry-After": header()}))
    assert counts(site.run()) == {"succeeded": 40}
    refused, following = site.shop.writes[:2]
    assert following.at - refused.at >= 0.95


def test_a_pause_of_hours_ends_the_run(site):
    site.shop.faults.append(Fault(method="PUT", status=429, headers={"Retry-After": "7200"}))
    report = site.run()
    assert (counts(report), "asks for a pause" in report.reason) == ({"blocked": 40}, True)


def test_concurrency_is_used_and_never_exceeded(site):
    site.settings(shop={"concurrency": 5})
    site.shop.delay = 0.05
    site.run()
    assert site.shop.peak_in_flight == 5


def test_the_rate_limit_spaces_requests(site):
    site.settings(shop={"rate_limit": 40})
    site.run()
    times = [request.at for request in site.shop.writes]
    assert sum(later - earlier for earlier, later in pairwise(times)) >= 39 / 40 * 0.85


def test_a_redirect_is_not_followed_and_is_no_success(site):
    site.shop.faults.append(
        Fault(method="PUT", status=302, headers={"Location": site.shop.url + "/elsewhere"})
    )
    report = site.run()
    assert (counts(report), len(site.shop.requests)) == ({"clarification": 1, "succeeded": 39}, 40)
