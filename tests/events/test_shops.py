"""Hooks from shops: into a queue route, and as the keys for a Shopware route."""

from tests.delivery.orders import booked, order_step
from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, listening, send, until_delivered, waiting
from tests.shopware.routes import connect
from tests.site import wait_until, when
from waybill.sandbox import Fault


def order(number, **changes):
    lines = [{"sku": "A00001", "quantity": 1}]
    return {"id": f"m{number}", "type": "order", "number": f"W{number}", "lines": lines} | changes


def test_any_json_goes_into_a_queue_route_without_an_endpoint(site):
    site.settings(erp={"retries": 0}, shop=SIGNED)
    site.erp.clear("Orders")
    source = {"connection": "shop", "origin": "queue", "message_id": "id", "key": "number"}
    trigger = {"type": "event", "if": [when("type", "equals", "order")]}
    site.route(
        "orders", source=source | {"endpoint": None}, target="erp", steps=[order_step()], triggers=[trigger]
    )
    with listening(site) as served:
        assert send(served, [order(1), order(2), order(1), {"type": "ping"}], "shop") == {
            "stored": 2,
            "repeats": 1,
        }
        assert served.post("/hooks/shop", SECRET, json=order(3, id=None)).status_code == 400
        site.erp.faults.append(Fault(status=429, method="POST", match="Orders", times=None))
        site.command("resume", "orders")
        wait_until(lambda: waiting(site, "orders").retrying == 2)
        site.erp.faults.clear()
        send(served, order(4, lines=[{"sku": "unknown", "quantity": 1}]), "shop")
        until_delivered(site)
        assert [case.key for case in site.workspace.cases()] == ["W4"]
        assert site.json("run", "orders")[1]["status"] == "skipped"  # it has nothing to poll
    assert (booked(site), site.shop.requests) == ({"W1": 1, "W2": 1}, [])


def test_shopwares_hooks_feed_a_queue_route_and_a_dataset_route(site):
    connect(site, **SIGNED)
    shop, number = site.box.shopware, "data.payload.order.orderNumber"
    site.route(
        "placed",
        source={"connection": "web", "origin": "queue", "endpoint": None}
        | {"message_id": "source.eventId", "key": number},
        step={"path": "placed/{{key}}", "mappings": [{"to": "number", "from": number, "key": True}]},
        triggers=[{"type": "event", "if": [when("data.event", "equals", "checkout.order.placed")]}],
    )
    rows = [{"to": "sku", "from": "orderNumber", "key": True}, {"to": "name", "from": "customerComment"}]
    site.route(
        source={"connection": "web", "endpoint": "order"}, step={"mappings": rows}, triggers=[ON_CHANGE]
    )
    with listening(site, "items", "placed") as served:
        for login in ("", "waybill:wrong@"):
            shop.webhook = (f"{served.url}/hooks/web".replace("//", f"//{login}"), None)
            shop.place_order()
            assert {status for one in shop.wait_for_webhooks() for status in one.statuses} == {401}
        shop.webhook = (f"{served.url}/hooks/web", SECRET)  # an app's
        placed = shop.place_order()
        assert {status for one in shop.wait_for_webhooks() for status in one.statuses} == {200}
        shop.webhook = (f"{served.url}/hooks/web".replace("//", f"//waybill:{SECRET}@"), None)
        shop.upsert("order", {"id": placed["id"], "customerComment": "newest"})
        assert {status for one in shop.wait_for_webhooks() for status in one.statuses} == {200}
        until_delivered(site)
    assert list(site.shop.records("placed")) == [placed["orderNumber"]]
    assert site.articles() == {placed["orderNumber"]: {"sku": placed["orderNumber"], "name": "newest"}}
