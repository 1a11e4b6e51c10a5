"""A shop's queue of orders, imported with a customer step before the order step."""

from collections import Counter

from tests.site import when

QUEUE = {
    "connection": "shop",
    "origin": "queue",
    "endpoint": "events/pending",
    "records": "$.items",
    "message_id": "id",
    "key": "number",
    "acknowledge": {"endpoint": "events/confirm", "mappings": [{"to": "id", "from": "id"}]},
}
ADDRESS = [
    {"to": "AddressName", "value": "Billing"},
    {"to": "AddressType", "value": "bo_BillTo"},
    {"to": "Street", "from": "street"},
]
CUSTOMER = {
    "id": "customer",
    "path": "BusinessPartners",
    "find": [when("EmailAddress", "equals", {"from": "email"})],
    "mappings": [
        {"to": "Series", "value": 1, "create_only": True},
        {"to": "CardType", "value": "cCustomer", "create_only": True},
        {"to": "CardName", "from": "company"},
        {"to": "EmailAddress", "from": "email"},
        {"list": "BPAddresses", "rows": [{"mappings": ADDRESS}]},
    ],
}
LINES = [{"to": "ItemCode", "from": "sku"}, {"to": "Quantity", "from": "quantity"}]


def order_step(customer=None, *, find=True, **changes):
    mappings = [
        {"to": "CardCode"} | (customer or {"value": "C10001"}),
        {"to": "NumAtCard", "from": "number"},
        {"to": "DocDueDate", "value": "2027-02-01"},
        {"to": "Comments", "from": "note"},
        {"list": "DocumentLines", "from": "lines[*]", "mappings": LINES},
    ]
    finding = {"find": [when("NumAtCard", "equals", {"from": "number"})]} if find else {}
    return {"id": "order", "path": "Orders", "mappings": mappings} | finding | changes


def import_orders(site, *steps, **route):
    site.erp.clear("Orders")
    steps = steps or [CUSTOMER, order_step({"from": "Steps.customer.CardCode"})]
    site.write("routes/orders.yaml", {"source": QUEUE, "target": "erp", "steps": list(steps)} | route)


def place(site, number, buyer=1, **changes):
    order = {
        "number": f"W{number}",
        "company": f"Buyer {buyer}",
        "email": f"buyer{buyer}@example.com",
        "street": "Dock Road 1",
        "lines": [{"sku": "A00001", "quantity": 1}, {"sku": "A00002", "quantity": 2}],
    }
    return site.shop.enqueue("events", order | changes)


def booked(site):
    return Counter(order["NumAtCard"] for order in site.erp.records("Orders"))


def buyers(site):
    return [
        partner
        for partner in site.erp.records("BusinessPartners")
        if (partner["EmailAddress"] or "").startswith("buyer")
    ]
