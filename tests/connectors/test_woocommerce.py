"""The manual's recipe against what a real WooCommerce has answered and sent."""

import json

import pytest

from tests.connectors.sending import change, deliver, told, using
from tests.delivery.orders import booked
from tests.events.hooking import until_delivered, waiting
from tests.mock import mock_server
from tests.service.serving import serving
from tests.site import counts, shared
from tests.woocommerce import follow_recipe
from waybill.config.errors import RecordNotFound, RecordRejected
from waybill.connectors.protocols import Bulk, Query
from waybill.connectors.scans import complete_scan

BATCH = "batch: 200 with one refused create and one refused update"


def recorded(name):
    return [json.loads(line) for line in shared(f"data/woocommerce/{name}.jsonl").read_text().splitlines()]


def exchange(name):
    return next(one for one in recorded("exchanges") if one["name"] == name)


@pytest.fixture
def recordings():
    """Read beforehand: in the mock's thread, absent data would fail the test instead of skipping it."""
    return {one["name"]: (one["status"], one["body"], one["headers"]) for one in recorded("exchanges")}


@pytest.fixture
def woo(site):
    with mock_server() as server:
        follow_recipe(site, server.url, "ck_key", "cs_secret", "recorded-webhook-secret")
        yield server


def test_a_batch_creates_and_updates_and_each_refused_row_gets_a_case(site, woo):
    rows, entries = exchange(BATCH)["request"]["body"]["create"], exchange(BATCH)["body"]
    for number, row in enumerate(rows):
        site.erp.add("Items", {"ItemCode": f"{number}{row['sku']}", "ItemName": row["name"]})
    woo.answer = lambda request: {name: entries[name][: len(sent)] for name, sent in request.body.items()}
    assert counts(site.run("products")) == {"succeeded": 2, "clarification": 1}
    assert [row["name"] for row in woo.requests[0].body["create"]] == [row["name"] for row in rows]
    (case,) = site.workspace.cases()
    assert (case.key, "Invalid or duplicated SKU." in case.reason) == ("1REC-1", True)

    site.erp.delete("Items", "1REC-1")
    for code in ("0REC-2", "2REC-3"):
        site.erp.update("Items", code, {"ItemName": "new"})
    site.run("products")
    assert [(row["id"], row["name"]) for row in woo.requests[1].body["update"]] == [
        ("11", "new"),
        ("12", "new"),
    ]
    (case,) = site.workspace.cases()
    assert (case.key, "Invalid ID." in case.reason) == ("2REC-3", True)


def test_a_bare_array_that_the_shop_ignores_confirms_nothing(site, woo, recordings):
    woo.answer = lambda _: recordings["batch: a bare array does nothing"]
    replies = deliver(
        site, "shop", *[change("PUT", "products/10", {})] * 2, bulk=Bulk("products/batch", False)
    )
    assert told(replies) == ["unknown"] * 2


@pytest.mark.parametrize("entries", [[], [{"id": 10}]])
def test_a_success_that_is_meant_for_each_entry_confirms_no_row_without_one(site, woo, entries):
    woo.answer = lambda _: {"create": entries}
    row = change("POST", "products", {}, success=lambda entry: "error" not in entry)
    bulk = Bulk("products/batch", False, ["create"], lambda said: said["create"])
    assert told(deliver(site, "shop", row, row, bulk=bulk)) == ["unknown"] * 2


def test_a_batch_that_is_too_large_is_halved(site, woo, recordings):
    def answer(request):
        rows = request.body["create"]
        return recordings["batch: more than 100"] if len(rows) > 100 else {"create": rows}

    woo.answer, rows = answer, [change("POST", "products", {"id": number}) for number in range(101)]
    replies = deliver(site, "shop", *rows, bulk=Bulk("products/batch", False, ("create",)))
    assert [one.answer.json()["id"] for one in replies] == list(range(101))


def test_a_list_is_read_to_its_total(site, woo, recordings):
    async def read(connector):
        pages = complete_scan(connector, Query("products"))
        return [record["id"] async for page in pages for record in page.records]

    woo.answer = lambda request: recordings[f"page {request.query['page']} of 2"]
    assert using(site, "shop", read) == [10, 11, 12]


@pytest.mark.parametrize(
    ("name", "kind"), [("get of an unknown id", RecordNotFound), ("unknown collection", RecordRejected)]
)
def test_only_an_unknown_id_is_gone(site, woo, recordings, name, kind):
    woo.answer = lambda _: recordings[name]
    with pytest.raises(RecordRejected) as raised:
        using(site, "shop", lambda connector: connector.fetch_one(Query("products"), "products/99999"))
    assert raised.type is kind


def test_the_ping_is_answered_and_the_signed_hook_books_the_order(site, woo):
    ping, hook = recorded("webhooks")
    order = json.loads(hook["body"])
    woo.answer = lambda request: order if request.path == "/orders/14" else (404, {})
    for line in order["line_items"]:
        site.erp.add("Items", {"ItemCode": line["sku"]})
    with serving(site) as served:

        def post(one, body=None):
            return served.post("/hooks/shop", content=body or one["body"], headers=one["headers"])

        assert (post(ping).status_code, waiting(site, "orders").waiting) == (200, 0)
        assert post(ping, "webhook_id=x").status_code == 401
        assert post(hook, hook["body"].replace('"id":14', '"id":15')).status_code == 401
        assert post(hook).json() == {"stored": 1, "repeats": 0}
        site.command("resume", "orders")
        until_delivered(site)
    assert booked(site) == {"14": 1}
