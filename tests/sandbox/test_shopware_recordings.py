"""The practice Shopware shop answers as Shopware 6.6.7.0 did."""

import json

import pytest

from tests.sandbox.clients import client
from tests.site import shared
from waybill.sandbox.shopware.schema import entity_schema

PROSE = ("title", "detail", "template", "expectedClass", "actualClass", "version")
VARYING = ("createdAt", "updatedAt", "_uniqueIdentifier", "stateMachineId", "currentState")


def recorded(name):
    return shared(f"data/shopware/{name}").read_text("utf-8")


def comparable(value, name=None):
    """Everything but the wording, the order of rows, the times and the ids that each shop makes up."""
    if isinstance(value, dict):
        return {
            inner: comparable(
                member, "_uniqueIdentifier" if member == value.get("_uniqueIdentifier") else inner
            )
            for inner, member in value.items()
            if inner != "product_search_keyword"  # the practice shop has no search index
        }
    if isinstance(value, list):
        return sorted(map(comparable, value), key=lambda row: json.dumps(row, sort_keys=True))
    return type(value).__name__ if name in PROSE + VARYING else value


@pytest.fixture
def exchanges(box):
    """With the practice shop's ids, after giving it the orders that the real one had."""
    shop = box.shopware
    orders = [
        shop.place_order(email="a@buyer.example", values={"orderNumber": number})
        for number in ("10000", "10005", "10009")
    ]
    delivery = orders[0]["deliveries"][0]["id"]
    shop.transition("order_delivery", delivery, "ship")
    ours = {
        "01a2d0f72b7572aa930f91da80cfc4c1": shop.ids["tax"]["19"],
        "01a2d0f739f37074a0c115f7214f7a9c": shop.ids["rule"]["always"],
        "01a2d0f72b31730998bd5b6a4b2f2cc1": shop.ids["currency"]["CHF"],
        "01a2d0fd234971e28934165f784e0f7f": delivery,
        "01a2d0fd233671529b17f884eb89bad0": orders[1]["id"],
    }
    text = recorded("exchanges.jsonl")
    for real, own in ours.items():
        text = text.replace(real, own)
    return list(map(json.loads, text.splitlines()))


def test_each_recorded_exchange_gets_the_same_answer(box, exchanges):
    shop, expected, answered = box.shopware, {}, {}
    with client(shop.url, headers={"Accept": "application/json"}) as http:
        grant = {"client_id": shop.client_id, "client_secret": shop.client_secret}
        token = http.post("/api/oauth/token", json=grant | {"grant_type": "client_credentials"}).json()
        http.headers["Authorization"] = f"Bearer {token['access_token']}"
        for exchange in exchanges:  # in order, because later ones read what earlier ones wrote
            name, sent = exchange["name"], exchange["request"]
            answer = http.request(
                sent["method"], sent["path"], json=sent.get("body"), headers=sent.get("headers")
            )
            expected[name] = exchange["status"], comparable(exchange["body"])
            answered[name] = answer.status_code, comparable(answer.json() if answer.content else None)
    assert len(answered) >= 39
    assert answered == expected


def test_the_fields_that_both_have_are_declared_alike():
    def declared(field):
        return [field.get(name) for name in ("type", "relation", "entity")]

    real = json.loads(recorded("entity-schema.json"))
    both = {
        f"{entity}.{name}": (declared(field), declared(real[entity]["properties"][name]))
        for entity, own in entity_schema().items()
        for name, field in own["properties"].items()
        if name in real[entity]["properties"]
    }
    assert len(both) > 300
    assert {name: pair for name, pair in both.items() if pair[0] != pair[1]} == {}
