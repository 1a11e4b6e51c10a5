"""Routes between the practice ERP and the practice Shopware shop, whose connection is called `web`."""

from tests.site import when
from waybill.config import json_codec
from waybill.sandbox.shopware.seed import IDS


def connect(site, **options):
    shop = site.box.shopware
    site.settings()
    settings = json_codec.decode((site.folder / "waybill.yaml").read_text())
    web = {"type": "shopware", "url": shop.url, "client_id": shop.client_id, "client_secret": "${WEB_SECRET}"}
    settings["connections"]["web"] = web | options
    site.write("waybill.yaml", settings)
    site.write(
        ".env",
        f"ERP_PASSWORD={site.erp.password}\nSHOP_TOKEN={site.shop.token}\nWEB_SECRET={shop.client_secret}\n",
    )


def run(site, route_id="items", **options):
    site.box.shopware.requests.clear()
    return site.run(route_id, **options)


def own_id(*parts):
    return {"to": "id", "transform": [{"stable_id": list(parts)}]}


def price(amount):
    row = [
        {"to": "currencyId", "value": IDS["currency"]["EUR"]},
        {"to": "net"} | amount,
        {"to": "gross", "transform": [{"multiply": "1.19"}, {"round": 2}]} | amount,
        {"to": "linked", "value": False},
    ]
    return {"list": "price", "rows": [{"mappings": row}]}


PRODUCT_ID = own_id("item", {"from": "ItemCode"}) | {"key": True}
PRODUCT = [
    {"to": "productNumber", "from": "ItemCode"},
    {"to": "name", "from": "ItemName"},
    {"to": "taxId", "value": IDS["tax"]["19"]},
    {"to": "stock", "value": 0, "create_only": True},
    price({"value": 10}),
]
TIER_ID = own_id("tier", {"from": "OriginalPayload.ItemCode"}, {"from": "start"})
TIER = [
    {"to": "ruleId", "value": IDS["rule"]["always"]},
    {"to": "quantityStart", "from": "start"},
    price({"from": "net"}),
]
TIERS = {"list": "prices", "from": "tiers[*]", "mappings": [TIER_ID, *TIER]}
BULK = {"bulk": {"path": "_action/sync", "size": 100}}
FIND_PRODUCT = {"find": [when("productNumber", "equals", {"from": "ItemCode"})]}


def export(site, items=(), mappings=(PRODUCT_ID, *PRODUCT), **step):
    """From the plain REST shop, where a test can give a record any shape."""
    site.rest_route(
        items, target="web", steps=[{"id": "product", "path": "product", "mappings": mappings} | step]
    )


def item(code="A1", **fields):
    return {"ItemCode": code, "ItemName": f"Item {code}"} | fields


def tiers(**prices):
    return [{"start": int(name.removeprefix("from_")), "net": net} for name, net in prices.items()]


def by_hand(shop, number, **fields):
    """A product that somebody entered in the shop."""
    amount = [{"currencyId": IDS["currency"]["EUR"], "net": 1, "gross": 1, "linked": False}]
    product = {
        "productNumber": number,
        "name": "By hand",
        "taxId": IDS["tax"]["19"],
        "stock": 1,
        "price": amount,
    }
    return shop.upsert("product", product | fields)


def copy(site, rows=(), *, endpoint="order", number="orderNumber", **source):
    """Copies records of the shop to the plain REST shop's `articles`."""
    mappings = [{"to": "sku", "from": number, "key": True}, *rows]
    site.route(source={"connection": "web", "endpoint": endpoint} | source, step={"mappings": mappings})


def ship_deliveries(site, parcels, mail=({"to": "sendMail", "value": False},)):
    delivery = "{{Steps.delivery.id}}"
    steps = [
        {
            "id": "delivery",
            "mode": "read",
            "path": "order-delivery",
            "find": [when("order.orderNumber", "equals", {"from": "ItemCode"})],
        },
        {
            "id": "tracking",
            "path": f"order_delivery/{delivery}",
            "mappings": [{"to": "trackingCodes", "from": "codes"}],
        },
        {"id": "ship", "path": f"_action/order-delivery/{delivery}/state/ship", "mappings": mail},
    ]
    site.rest_route(
        [{"ItemCode": number, "codes": codes} for number, codes in parcels.items()], target="web", steps=steps
    )


def searches(shop):
    return [request for request in shop.requests if "/search/" in request.path]
