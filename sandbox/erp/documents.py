"""The business rules of sales documents: what must exist, what is filled in, and the totals."""

from collections import defaultdict
from decimal import Decimal

from waybill.sandbox.erp.database import Database
from waybill.sandbox.erp.errors import invalid_data
from waybill.sandbox.erp.patching import Member
from waybill.sandbox.erp.schema import ADDRESS_PARTS, ORDER_OBJECT_TYPE
from waybill.sandbox.erp.values import money
from waybill.sandbox.wire import Record

VAT_RATE = Decimal("0.19")
VAT_GROUPS = {"A0": Decimal(0), "A1": Decimal("0.07"), "A2": VAT_RATE, "A6": Decimal(0)}
_LOCAL_CURRENCY = "EUR"
CLOSED = "bost_Close"
COMPUTED = {"DocEntry", "DocNum", "DocTotal", "DocTotalFc", "VatSum", "PaidToDate", "DocObjectCode"}
STATUSES = {"DocumentStatus", "Cancelled", "CancelStatus", "AuthorizationStatus"}
_COPIED_FROM_ORDER = (
    "ItemCode",
    "ItemDescription",
    "WarehouseCode",
    "Quantity",
    "UnitPrice",
    "DiscountPercent",
    "VatGroup",
    "TaxCode",
)


def booked(database: Database, entity_set: str, old: Record, document: Record, lines: list[Member]) -> Record:
    """The document as the server stores it. `old` is empty for a new one."""
    if entity_set == "Orders" and document.get("DocDueDate") is None:
        raise invalid_data("Enter due date  [ORDR.DocDueDate]")
    amounts_change = (
        not old
        or len(lines) != len(old["DocumentLines"])
        or any(line.change for line in lines)
        or any(document[name] != old[name] for name in ("DocumentAdditionalExpenses", "DiscountPercent"))
    )
    if not amounts_change and document["CardCode"] == old["CardCode"]:
        return document
    if old.get("DocumentStatus") == CLOSED:
        raise invalid_data("The customer and the rows of a closed document cannot be changed")
    if not lines:
        raise invalid_data("A document needs at least one row  [DocumentLines]")
    customer = _customer(database, document.get("CardCode"))
    priced = [_line(database, customer, line, number) for number, line in enumerate(lines, 1)]
    if not old:
        _check_branch(database, document)
        document = document | _from_partner(document, customer)
    nets = _net_amounts(database, document, priced)
    vat = sum((money(net * VAT_GROUPS[group]) for group, net in nets.items()), Decimal(0))
    total = sum(nets.values()) + vat
    is_foreign = document.get("DocCurrency") not in (None, _LOCAL_CURRENCY)
    rate = (is_foreign and document.get("DocRate")) or 1
    return document | {
        "CardCode": customer["CardCode"],
        "CardName": document.get("CardName") or customer["CardName"],
        "DocumentLines": priced,
        "DocumentStatus": CLOSED if all(line.get("LineStatus") == CLOSED for line in priced) else "bost_Open",
        "VatSum": money(vat * rate),
        "DocTotal": money(total * rate),
        "DocTotalFc": total if is_foreign else Decimal(0),
    }


def check_closing_stands_alone(sent: Record, lines: list[Member]) -> None:
    closes = any(line.change.get("LineStatus") == CLOSED != line.old.get("LineStatus") for line in lines)
    if closes and (len(sent) > 1 or any(line.change.keys() - {"LineStatus"} for line in lines)):
        raise invalid_data("A row cannot be closed together with other changes")


def finished(document: Record, *, cancel: bool) -> Record:
    """The changes that close or cancel a document."""
    if document["DocumentStatus"] == CLOSED:
        raise invalid_data("The document is already closed")
    lines = [line | {"LineStatus": CLOSED} for line in document["DocumentLines"]]
    cancelled = {"Cancelled": "tYES", "CancelStatus": "csYes"} if cancel else {}
    return {"DocumentStatus": CLOSED, "DocumentLines": lines, **cancelled}


def _net_amounts(database: Database, document: Record, lines: list[Record]) -> dict[str, Decimal]:
    """For each tax group, whose tax is rounded once. A row without one has the standard rate."""
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for line in lines:
        if database.tax_field == "TaxCode" and (line.get("VatGroup") or not line.get("TaxCode")):
            raise invalid_data("This company has no VAT groups, and each row needs a tax code  [TaxCode]")
        sums[line.get(database.tax_field) or "A2"] += line.get("LineTotal") or 0
    if unknown := sums.keys() - VAT_GROUPS.keys():
        raise invalid_data(f"There is no tax group with the code {min(unknown)!r}  [{database.tax_field}]")
    for group, net in sums.items():
        sums[group] = money(net * (100 - (document.get("DiscountPercent") or 0)) / 100)
    for expense in document.get("DocumentAdditionalExpenses", []):
        sums["A2"] += expense.get("LineTotal") or 0
    return sums


def _check_branch(database: Database, document: Record) -> None:
    if database.branches and document.get("BPL_IDAssignedToInvoice") not in database.branches:
        raise invalid_data("Specify an active branch  [BPLId]")


def _from_partner(document: Record, customer: Record) -> Record:
    """The discount, and each part of the two addresses, unless the new document has its own."""
    parts: Record = {}
    for role, default in (("ShipTo", customer["ShipToDefault"]), ("BillTo", customer["BilltoDefault"])):
        addresses = [one for one in customer["BPAddresses"] if one["AddressType"] == f"bo_{role}"]
        if address := min(addresses, key=lambda one: one["AddressName"] != default, default=None):
            parts |= {role + part: address[name] for part, name in ADDRESS_PARTS.items()}
    own = document.get("DiscountPercent")
    return {
        "DiscountPercent": customer["DiscountPercent"] if own is None else own,
        "AddressExtension": parts | _given(document["AddressExtension"]),
    }


def _customer(database: Database, code: str | None) -> Record:
    partner = database.find("BusinessPartners", code)
    if partner is None or partner["CardType"] == "cSupplier":
        raise invalid_data(f"There is no customer with the code {code!r}  [CardCode]")
    return partner


def _line(database: Database, customer: Record, member: Member, number: int) -> Record:
    old, change = member
    if old and all(old[name] == value for name, value in change.items()):
        return old
    if old.get("LineStatus") == CLOSED:
        raise invalid_data(f"A closed row cannot be changed  [line: {number}]")
    if "Price" in change and "UnitPrice" not in change and change["Price"] != old.get("Price"):
        change = change | {"UnitPrice": change["Price"]}
    if old and change.get("ItemCode", old["ItemCode"]) != old["ItemCode"]:
        old = old | {"ItemDescription": None, "UnitPrice": None}  # they belong to the former item
    line = _given((old or _order_line(database, change, number)) | change)
    item = database.find("Items", line.get("ItemCode"))
    if item is None:
        raise invalid_data(f"There is no item with the code {line.get('ItemCode')!r}  [line: {number}]")
    line = _item_defaults(item, customer) | line | {"ItemCode": item["ItemCode"]}
    if line["Quantity"] <= 0:
        raise invalid_data(f"The quantity must be greater than zero  [line: {number}]")
    price = line["UnitPrice"] * (100 - line["DiscountPercent"]) / 100
    if max(abs(price), abs(price * line["Quantity"])) >= 10**13:
        raise invalid_data(f"The amount is too large  [line: {number}]")
    return line | {"Price": price, "LineTotal": money(price * line["Quantity"])}


def _given(values: Record) -> Record:
    return {name: value for name, value in values.items() if value is not None}


def _item_defaults(item: Record, customer: Record) -> Record:
    prices = {row["PriceList"]: row["Price"] for row in item["ItemPrices"]}
    return {
        "ItemDescription": item["ItemName"],
        "WarehouseCode": item["DefaultWarehouse"],
        "Quantity": Decimal(1),
        "UnitPrice": prices.get(customer["PriceListNum"]) or Decimal(0),
        "DiscountPercent": Decimal(0),
    }


def _order_line(database: Database, line: Record, number: int) -> Record:
    """What a new row takes over from the order row that it is based on, if any."""
    if line.get("BaseType") != ORDER_OBJECT_TYPE:
        return {}
    order = database.find("Orders", line.get("BaseEntry"))
    for base in order["DocumentLines"] if order else []:
        if base["LineNum"] == line.get("BaseLine") and base["LineStatus"] != CLOSED:
            return {name: base[name] for name in _COPIED_FROM_ORDER}
    raise invalid_data(f"The base row does not exist or is closed  [line: {number}]")
