"""Hooks whose body is a whole record, and whose topic and signature are in headers."""

from tests.events.hooking import ON_CHANGE, SIGNED, listening, signature, until_delivered
from waybill.config import json_codec


def test_a_topic_names_the_endpoint_and_the_body_the_routes_own_key(site):
    site.settings(shop=SIGNED | {"signature_header": "X-Own-Signature"})
    products = [{"id": number, "ItemCode": f"P{number}", "ItemName": "as it is now"} for number in range(4)]
    site.rest_route(products, source={"fetch_one": "products/{{key}}"}, triggers=[ON_CHANGE])
    with listening(site, "items") as served:

        def post(topic, record, header="x-own-signature"):
            body = json_codec.encode(record | {"ItemName": "as it was"})
            headers = {"X-Shopify-Topic": topic, header: signature(body)}
            return served.post("/hooks/shop", content=body, headers=headers).json().get("stored")

        assert [post("products/update", products[0]), post("products/create", products[1])] == [1, 1]
        assert [post("products/delete", products[2]), post("orders/paid", products[3])] == [0, 0]
        assert post("inventory_levels/update", {"available": 1}) == 0
        assert post("products/update", products[3], "x-unknown-signature") is None
        until_delivered(site)
    assert {sku: one["name"] for sku, one in site.articles().items()} == dict.fromkeys(
        ["P0", "P1"], "as it is now"
    )
