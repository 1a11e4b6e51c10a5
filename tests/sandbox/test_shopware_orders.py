import hmac
import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.sandbox import test_shopware
from tests.sandbox.test_shopware import column, key, pointers, refusal, search, where
from waybill.sandbox import ShopwareError

sw, api, make = test_shopware.sw, test_shopware.api, test_shopware.make


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.messages.append((self.headers["shopware-shop-signature"], body))
            self.send_response_only(server.statuses.pop(0) if server.statuses else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_an_order_is_priced_from_the_catalogue(sw, api, make):
    sw.upsert("product", make.product(1, prices=[make.tier(1, 10), make.tier(5, 8)]))
    sw.upsert("product", make.product(2, taxId=sw.ids["tax"]["7"]))
    sw.place_order(products={"P1": 5, "P2": 1}, discount=5, shipping=10, tax_status="net")
    [order] = search(api, "order", associations={"lineItems": {"sort": [{"field": "position"}]}})["data"]
    assert column(order["lineItems"], "type") == ["product", "product", "promotion"]
    assert column(order["lineItems"], "totalPrice") == [40, 10, -5]
    assert order["lineItems"][0]["payload"]["productNumber"] == "P1"
    taxes = [(tax["taxRate"], tax["price"], tax["tax"]) for tax in order["price"]["calculatedTaxes"]]
    assert taxes == [(19, 44, Decimal("8.36")), (7, 11, Decimal("0.77"))]
    assert (order["amountNet"], order["shippingTotal"], order["amountTotal"]) == (55, 10, Decimal("64.13"))
    assert (order["orderNumber"], order["autoIncrement"], order["updatedAt"]) == ("10001", 1, None)


def test_an_order_needs_no_catalogue(sw):
    order = sw.place_order(country="AT", shipping_address={"street": "Depot Road 2"})
    assert (order["amountTotal"], order["amountNet"]) == (Decimal("38.60"), Decimal("32.44"))
    assert column(order["lineItems"], "productId") == [None, None, None]
    assert order["billingAddress"]["countryId"] == sw.ids["country"]["AT"]
    delivery_address = sw.record("order_address", order["deliveries"][0]["shippingOrderAddressId"])
    assert delivery_address["street"] == "Depot Road 2"


def test_a_buyer_returns_and_a_guest_does_not(sw):
    orders = [sw.place_order(email="a@example.com", guest=guest) for guest in (False, False, True)]
    assert [order["orderCustomer"]["customerNumber"] for order in orders] == ["10001", "10001", "10002"]
    assert len(sw.records("customer")) == len(sw.records("customer_address")) == 2


def test_a_cancelled_payment_stays_beside_the_paid_one(sw, api):
    sw.place_order(payments=["open"])
    sw.place_order(payments=["cancelled", "paid"])
    paid = where("equals", "transactions.stateMachineState.technicalName", "paid")
    transactions = {"sort": [{"field": "createdAt"}], "associations": {"stateMachineState": {}}}
    [order] = search(api, "order", filter=[paid], associations={"transactions": transactions})["data"]
    states = column(order["transactions"], "stateMachineState")
    assert column(states, "technicalName") == ["cancelled", "paid"]
    assert order["primaryOrderTransactionId"] == order["transactions"][1]["id"]


def test_a_payment_transition_leaves_the_order_untouched(sw, api):
    order = sw.place_order(payments=["open"])
    assert sw.transition("order_transaction", order["primaryOrderTransactionId"], "paid") == "paid"
    for field, total in ("updatedAt", 0), ("transactions.updatedAt", 1):
        assert search(api, "order", filter=[where("range", field, {"gte": "2000-01-01"})])["total"] == total


def test_shipping_records_the_mail_and_repeats_quietly(sw, api):
    delivery = sw.place_order()["primaryOrderDeliveryId"]
    for codes in ["old"], ["T1", "T2"]:
        api.patch(f"order-delivery/{delivery}", json={"trackingCodes": codes})
    for action, send_mail in ("ship", 0), ("ship", True), ("retour", False):
        state = api.post(f"_action/order_delivery/{delivery}/state/{action}", json={"sendMail": send_mail})
    assert state.json()["technicalName"] == "returned"
    recorded = [(each.state, each.send_mail, each.tracking_codes) for each in sw.transitions]
    assert recorded == [("shipped", True, ["T1", "T2"]), ("returned", False, ["T1", "T2"])]


def test_refused_changes_of_state(sw, api):
    order = sw.place_order()["id"]
    assert refusal(api.post(f"_action/order/{order}/state/complete")) == (
        400,
        "SYSTEM__ILLEGAL_STATE_TRANSITION",
    )
    assert api.post(f"_action/order_delivery/{order}/state/ship").status_code == 404
    other_state = sw.records("order_transaction")[0]["stateId"]
    assert pointers(api.patch(f"order/{order}", json={"stateId": other_state})) == ["/0/stateId"]
    with pytest.raises(ShopwareError, match="Possible: cancel, process"):
        sw.transition("order", order, "pay")


def test_the_shop_moves_stock_itself(sw, make):
    sw.upsert("product", make.product(1))
    order = sw.place_order(products={"P1": 3})["id"]
    for action, stock in ("process", 7), ("cancel", 10), ("cancel", 10), ("reopen", 7):
        sw.transition("order", order, action)
        assert sw.record("product", key(1))["availableStock"] == stock


def test_webhooks_are_signed_and_retried_with_the_same_body(sw, api, receiver):
    sw.webhook, receiver.statuses = (receiver.url, "secret"), [500]
    order = sw.place_order(payments=["open"])
    sw.transition("order_transaction", order["primaryOrderTransactionId"], "paid")
    api.patch(f"order/{order['id']}", json={"internalComment": "Seen"})
    assert [(each.event, each.statuses) for each in sw.wait_for_webhooks()] == [
        ("order.written", [500, 204]),
        ("checkout.order.placed", [204]),
        ("order.written", [204]),
    ]
    for signature, body in receiver.messages:
        assert signature == hmac.new(b"secret", body, "sha256").hexdigest()
    first, retry, placed, changed = (json.loads(body) for _, body in receiver.messages)
    assert first == retry and first["source"]["eventId"] != changed["source"]["eventId"]
    assert placed["data"]["payload"]["order"]["orderNumber"] == "10001"
    [written] = changed["data"]["payload"]
    assert (written["operation"], written["primaryKey"]) == ("update", order["id"])


def test_a_webhook_without_a_secret_is_unsigned(sw, receiver):
    sw.webhook = receiver.url, None
    sw.place_order()
    sw.wait_for_webhooks()
    assert [signature for signature, _ in receiver.messages] == [None, None]


def test_a_webhook_must_be_on_loopback(sw):
    with pytest.raises(ValueError, match="must be http:// on"):
        sw.webhook = "http://shop.invalid/hook", "secret"
    assert sw.webhook is None
