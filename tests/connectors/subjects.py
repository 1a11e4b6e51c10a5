"""Our own kinds as the conformance suite sees them, for the practice systems and for real ones."""

from tests.site import when
from waybill.conformance import Subject

BY_NAME = {"from": "name"}


def items(connection, **options):
    mappings = [{"to": "ItemCode", "from": "name", "key": True}, {"to": "ItemName", "from": "text"}]
    return Subject(
        connection | {"page_size": 3},
        {"endpoint": "Items"},
        {"path": "Items", "mappings": mappings, "find": [when("ItemCode", "equals", BY_NAME)]},
        "ItemCode",
        "ItemName",
        **options,
    )


def products(connection, tax_id, currency_id, *, bulk, **options):
    """In bulk under ids of our own, or one by one under the shop's."""
    amounts = {"currencyId": currency_id, "net": 10, "gross": 10, "linked": False}
    mappings = [
        {"to": "productNumber", "from": "name"},
        {"to": "name", "from": "text"},
        {"to": "taxId", "value": tax_id},
        {"to": "stock", "value": 0},
        {"to": "active", "value": False},
        {"list": "price", "rows": [{"mappings": [{"to": to, "value": one} for to, one in amounts.items()]}]},
    ]
    step = {"mappings": mappings, "find": [when("productNumber", "equals", BY_NAME)]}
    if bulk:
        own_id = {"to": "id", "key": True, "transform": [{"stable_id": [BY_NAME]}]}
        step = {"mappings": [own_id, *mappings], "bulk": {"path": "_action/sync"}}
    return Subject(
        connection | {"page_size": 3},
        {"endpoint": "product"},
        {"path": "product"} | step,
        "productNumber",
        "name",
        refused_text="x" * 300,
        **options,
    )
