from decimal import Decimal
from urllib.parse import quote

import pytest

from tests.sandbox.clients import client


def test_put_upserts_under_a_key_decoded_once(box, shop):
    keys = ["A/B", "M8#20", "50%", "A+B &C", "O'Neil", "Größe", "0042", "%2F", "bulk"]
    for status in (201, 200):
        for key in keys:
            assert (
                shop.put(f"articles/{quote(key, safe='')}", content=b'{"price":2.980}').status_code == status
            )
    assert box.shop.records("articles") == {key: {"price": Decimal("2.98")} for key in keys}
    assert shop.get("articles/A%2FB").content == b'{"price":2.980}'
    assert shop.get("articles/A/B").status_code == 404


def test_patch_and_delete_need_an_existing_document(box, shop):
    box.shop.put("articles", "A", {"name": "Saw", "ean": "1"})
    assert shop.patch("articles/A", json={"ean": None}).json() == {"name": "Saw", "ean": None}
    assert shop.delete("articles/A").status_code == 204
    assert shop.patch("articles/A", json={}).status_code == shop.delete("articles/A").status_code == 404


def test_post_assigns_a_free_id(box, shop):
    box.shop.put("customers", 1001, {})
    response = shop.post("customers", json={"name": "Example"})
    assert (response.status_code, response.json()) == (201, {"name": "Example", "id": 1002})
    assert shop.get(response.headers["Location"]).json() == response.json()


def test_bulk_is_atomic_and_points_at_the_bad_row(box, shop):
    for bad, pointer in [
        ({"sku": "B", "prices": [{"gross": -1}]}, "/1/prices/0/gross"),
        ({}, "/1/sku"),
        (7, "/1"),
    ]:
        response = shop.post("articles/bulk", json=[{"sku": "A"}, bad])
        assert (response.status_code, response.json()["error"]["pointer"]) == (422, pointer)
    assert box.shop.records("articles") == {}
    assert shop.post("articles/bulk", json=[{"sku": "A", "stock": -1}]).json() == {"created": 1, "updated": 0}
    assert shop.post("articles/bulk?key=no", json=[{"no": "A"}]).json() == {"created": 0, "updated": 1}


def test_validation_and_the_reject_hook_give_a_reason(box, shop):
    box.shop.reject = lambda collection, document: f"no saws in {collection}" if "saw" in document else None
    for document, reason in [
        ({"price": -0.01}, "price must not be negative"),
        ({"name": "x" * 256}, "name must not be longer than 255 characters"),
        ({"saw": 1}, "no saws in articles"),
    ]:
        response = shop.put("articles/A", json=document)
        assert (response.status_code, response.json()["error"]["message"]) == (422, reason)
    assert shop.put("articles/A", content=b"{").status_code == 400
    assert box.shop.records("articles") == {}


NEXT_URL = {
    "next_link": lambda response, count: response.json()["next"],
    "link_header": lambda response, count: response.links.get("next", {}).get("url"),
    "cursor": lambda response, count: (
        (cursor := response.json()["next_cursor"]) and f"orders?cursor={cursor}"
    ),
    "page": lambda response, count: count < 5 and f"orders?page={count // 2 + 1}",
    "offset": lambda response, count: count < 5 and f"orders?offset={count}",
}


@pytest.mark.parametrize("paging", NEXT_URL)
def test_each_paging_style_gives_every_document_once(box, shop, paging):
    box.shop.paging, box.shop.page_size = paging, 2
    for number in range(5):
        box.shop.put("orders", number, {"number": number})
    url, numbers = "orders", []
    while url:
        response = shop.get(url)
        numbers += [order["number"] for order in response.json()["items"]]
        url = NEXT_URL[paging](response, len(numbers))
    assert numbers == [0, 1, 2, 3, 4]
    assert len(box.shop.requests) == 3


def test_the_delta_token_keeps_a_change_made_between_pages(box, shop):
    for key in "ABC":
        box.shop.put("orders", key, {"key": key})
    first = shop.get("orders?limit=2").json()
    box.shop.put("orders", "A", {"key": "A", "paid": True})
    delta = shop.get("orders", params={"since": shop.get(first["next"]).json()["delta_token"]}).json()
    assert delta["items"] == [{"key": "A", "paid": True}]
    assert shop.get("orders", params={"since": delta["delta_token"]}).json()["items"] == []
    assert shop.get("orders?since=yesterday").status_code == shop.get("orders?limit=0").status_code == 400


def test_each_auth_mode_takes_only_its_own_credentials(box):
    attempts = [
        ("basic", {"auth": (box.shop.username, box.shop.password)}),
        ("bearer", {"headers": {"Authorization": f"Bearer {box.shop.token}"}}),
        ("api_key", {"headers": {"X-API-Key": box.shop.api_key}}),
        ("api_key", {"params": {"api_key": box.shop.api_key}}),
        ("wrong", {"auth": (box.shop.username, "x"), "params": {"api_key": "x"}}),
    ]
    with client(box.shop.url) as http:
        for box.shop.auth in (None, "basic", "bearer", "api_key", "oauth2"):
            for mode, options in attempts:
                assert http.get("articles", **options).status_code == (
                    200 if box.shop.auth in (None, mode) else 401
                )


def test_oauth_tokens_are_issued_and_expire(box, shop):
    def status_with(grant):
        return shop.get(
            "articles", headers={"Authorization": f"Bearer {grant.json()['access_token']}"}
        ).status_code

    box.shop.auth = "oauth2"
    form = {"grant_type": "client_credentials", "client_id": box.shop.client_id}
    assert shop.post(box.shop.token_url, data=form | {"client_secret": "x"}).json() == {
        "error": "invalid_client"
    }
    grant = shop.post(box.shop.token_url, data=form | {"client_secret": box.shop.client_secret})
    assert status_with(grant) == 200
    box.shop.expire_tokens()
    assert status_with(grant) == 401
    box.shop.token_lifetime = 0
    assert (
        status_with(
            shop.post(box.shop.token_url, data=form, auth=(form["client_id"], box.shop.client_secret))
        )
        == 401
    )
    assert (box.shop.logins, box.shop.writes) == (3, [])


def test_a_queue_offers_messages_until_they_are_confirmed(box, shop):
    def offered():
        return [message["id"] for message in shop.get("orders/pending").json()["items"]]

    box.shop.page_size = 2
    assert [box.shop.enqueue("orders", message) for message in ({"id": "a"}, {"total": 5})] == ["a", 1]
    assert shop.post("orders/messages", json={"id": "c"}).status_code == 201
    assert offered() == offered() == ["a", 1]
    receipts = [{"id": "a", "number": 7}, {"id": "a"}, {"id": "unknown"}, {}, []]
    assert [shop.post("orders/confirm", json=each).status_code for each in receipts] == [
        200,
        200,
        404,
        422,
        422,
    ]
    assert box.shop.pending("orders") == [{"id": 1, "total": 5}, {"id": "c"}]
    box.shop.redeliver("orders", "a")
    assert offered() == ["a", 1]


def test_lists_filter_by_equality_across_pages(box, shop):
    def skus(response):
        return [article["sku"] for article in response.json()["items"]]

    for number in range(6):
        box.shop.put("articles", number, {"sku": f"A+{number}", "size": number % 2, "active": number < 5})
    assert skus(shop.get("articles", params={"sku": "A+3"})) == ["A+3"]
    assert skus(shop.get("articles?sku=")) == skus(shop.get("articles?colour=red")) == []
    first = shop.get("articles?size=1&active=true&limit=1")
    assert (skus(first), skus(shop.get(first.json()["next"])), first.json()["total"]) == (["A+1"], ["A+3"], 2)
