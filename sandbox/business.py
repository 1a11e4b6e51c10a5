"""What a starter project needs beyond the seeded data: something to book charges on, and orders."""

from datetime import timedelta
from decimal import Decimal

from waybill.sandbox.box import Sandbox
from waybill.sandbox.erp.values import money
from waybill.sandbox.wire import Record

_CHARGES = {"SHIPPING": "Shipping costs", "DISCOUNT": "Discount"}
_VOLUME_DISCOUNTS = {10: 5, 100: 10}  # percent, from this quantity
_INVOICES = 30
_KNOWN_BUYER = "office@c10001.example"


def open_for_business(box: Sandbox) -> None:
    for code, name in _CHARGES.items():
        box.erp.add("Items", {"ItemCode": code, "ItemName": name, "InventoryItem": "tNO"})
    stocked = box.erp.records("Items")
    if first := next((item for item in stocked if item["ItemCode"] == "A00001"), None):
        box.erp.add("SpecialPrices", _volume_prices(first))

    box.shopware.place_order(email=_KNOWN_BUYER, tax_status="net", products={"A00001": 10})
    box.shopware.place_order(payments=["cancelled", "paid"], shipping_address={"street": "Yard Lane 2"})
    box.shopware.place_order(email="guest@example.com", guest=True, address={"company": None}, discount=0)
    box.shopware.place_order(payments=["open"], payment_method="prepayment")

    for number, email in enumerate([_KNOWN_BUYER, "buyer@example.com"], 1001):
        order = {
            "number": f"R{number}",
            "deliverBy": (box.erp.clock() + timedelta(days=3)).date().isoformat(),
            "buyer": {"company": "Example Workshop Ltd", "email": email},
            "lines": [{"sku": "A00001", "quantity": 4, "netPrice": Decimal("12.50")}],
        }
        box.shop.enqueue("orders", order)


def write_invoices(box: Sandbox) -> None:
    """One for each of the first deliveries. The older half is paid, and every tenth is cancelled."""
    copied = ("CardCode", "CardName", "NumAtCard", "DocDate", "DocDueDate", "VatSum", "DocTotal")
    in_a_line = ("ItemCode", "ItemDescription", "Quantity", "UnitPrice", "LineTotal", "WarehouseCode")
    for number, delivery in enumerate(box.erp.records("DeliveryNotes")[:_INVOICES], 1):
        is_paid = number <= _INVOICES // 2
        invoice = {name: delivery[name] for name in copied} | {
            "DocumentStatus": "bost_Close" if is_paid else "bost_Open",
            "PaidToDate": delivery["DocTotal"] if is_paid else 0,
            "Cancelled": "tNO" if number % 10 else "tYES",
            "DocumentLines": [{name: line[name] for name in in_a_line} for line in delivery["DocumentLines"]],
        }
        box.erp.add("Invoices", invoice)


def _volume_prices(item: Record) -> Record:
    price = item["ItemPrices"][0]["Price"]
    quantities = [
        {
            "RowNumber": row,
            "Quantity": quantity,
            "Discountin": percent,
            "SpecialPrice": money(price * (100 - percent) / 100),
        }
        for row, (quantity, percent) in enumerate(_VOLUME_DISCOUNTS.items())
    ]
    period = {"RowNumber": 0, "DateFrom": "2025-01-01", "SpecialPrice": price}
    return {
        "ItemCode": item["ItemCode"],
        "CardCode": "*1",  # stands for everyone who buys at price list 1
        "PriceListNum": 1,
        "Price": price,
        "SpecialPriceDataAreas": [period | {"SpecialPriceQuantityAreas": quantities}],
    }
