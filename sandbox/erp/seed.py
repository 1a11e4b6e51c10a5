"""Fills a company with data. The same seed gives the same records, all dated before 2026."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import product
from random import Random
from zoneinfo import ZoneInfo

from waybill.sandbox.erp import catalogue
from waybill.sandbox.erp.database import Database
from waybill.sandbox.erp.documents import VAT_GROUPS, VAT_RATE
from waybill.sandbox.erp.schema import ITEM, ITEM_STOCK, ORDER_OBJECT_TYPE
from waybill.sandbox.erp.values import blank, money
from waybill.sandbox.wire import Record

COMPANY_SETTINGS: Record = {
    "CompanyName": "Example Tool Wholesale GmbH",
    "Country": "DE",
    "LocalCurrency": "EUR",
    "DecimalSeparator": ",",
    "ThousandsSeparator": ".",
    "DateSeparator": ".",
    "PriceAccuracy": 2,
    "TotalsAccuracy": 2,
    "AccuracyofQuantities": 3,
}
ORDERS = 60
DELIVERED_ORDERS = 40
SPECIAL_PRICES = 45


def seed_company(item_count: int, seed: int) -> Database:
    if item_count < 0:
        raise ValueError(f"items must be 0 or more, not {item_count}")
    random = Random(seed)
    zone = ZoneInfo("Europe/Berlin")
    database = Database(clock=lambda: datetime.now(zone))
    _add_reference_data(database)
    customers, suppliers = _add_partners(database, random)
    items = [_item(number, code, suppliers, random) for number, code in enumerate(_item_codes(item_count), 1)]
    for item in items:
        database.tables["Items"].put(item)  # unchecked: checking would take most of the start-up time
    if items:
        _add_special_prices(database, items, customers, random)
        for number in range(1, ORDERS + 1):
            _add_sale(database, number, items, random.choice(customers), random)
    return database


@cache
def _day(number: int) -> str:
    return (date(2023, 1, 2) + timedelta(days=number)).isoformat()


def _office_time(random: Random) -> str:
    minutes, seconds = divmod(random.randrange(7 * 3600, 18 * 3600), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _history(random: Random) -> Record:
    created, changed = random.randrange(700), random.random() < 0.9
    return {
        "CreateDate": _day(created),
        "CreateTime": _office_time(random),
        "UpdateDate": _day(created + random.randrange(1, 360)) if changed else None,
        "UpdateTime": _office_time(random) if changed else None,
        "DataVersion": random.randrange(2, 9) if changed else 1,
    }


def _place(random: Random) -> Record:
    zip_code, city = random.choice(catalogue.TOWNS)
    return {
        "Street": f"Musterweg {random.randrange(1, 90)}",
        "ZipCode": zip_code,
        "City": city,
        "Country": "DE",
    }


def _add_reference_data(database: Database) -> None:
    for number, name in catalogue.ITEM_GROUPS.items():
        database.insert("ItemGroups", {"Number": number, "GroupName": name})
    for number, name in catalogue.MANUFACTURERS.items():
        database.insert("Manufacturers", {"Code": number, "ManufacturerName": name})
    for number, (name, factor) in catalogue.PRICE_LISTS.items():
        terms = {"BasePriceList": 1, "Factor": Decimal(factor)}
        database.insert("PriceLists", {"PriceListNo": number, "PriceListName": name, **terms})
    for number, (symbol, name, milligrams) in catalogue.WEIGHT_UNITS.items():
        unit = {"UnitCode": number, "UnitDisplay": symbol, "UnitName": name, "UnitWeightinmg": milligrams}
        database.insert("WeightMeasures", unit)
    for code, rate in VAT_GROUPS.items():
        lines = [{"Effectivefrom": "2021-01-01", "Rate": rate * 100}]
        database.insert("VatGroups", {"Code": code, "Name": f"Output tax {code}", "VatGroups_Lines": lines})
    for entity_set, names in (
        ("Currencies", catalogue.CURRENCIES),
        ("Countries", catalogue.COUNTRIES),
        ("BusinessPartnerGroups", catalogue.PARTNER_GROUPS),
    ):
        for key, name in names.items():
            database.insert(entity_set, {"Code": key, "Name": name})
    for code, name in catalogue.WAREHOUSES.items():
        database.insert("Warehouses", {"WarehouseCode": code, "WarehouseName": name, **_place(Random(code))})


def _add_partners(database: Database, random: Random) -> tuple[list[Record], list[Record]]:
    def add(code: str, name: str, terms: Record) -> Record:
        place = _place(random)
        values = {
            "CardCode": code,
            "CardName": name,
            "EmailAddress": f"office@{code.lower()}.example",
            "City": place["City"],
            "Country": place["Country"],
            "BilltoDefault": "Office",
            "ShipToDefault": "Yard",
            "BPAddresses": [
                {"AddressName": "Office", "AddressType": "bo_BillTo", **place},
                {"AddressName": "Yard", "AddressType": "bo_ShipTo", **_place(random)},
            ],
        }
        return database.insert("BusinessPartners", values | terms | _history(random))

    names = map(" ".join, product(catalogue.CUSTOMER_NAMES, catalogue.CUSTOMER_TRADES))
    customers = [
        add(f"C{number}", name, {"PriceListNum": random.choice((1, 2)), "CreditLimit": number % 7 * 2500})
        for number, name in enumerate(names, 10001)
    ]
    suppliers = [
        add(f"V{number}", name, {"CardType": "cSupplier", "GroupCode": 101})
        for number, name in enumerate(catalogue.SUPPLIERS, 70001)
    ]
    return customers, suppliers


def _item_codes(count: int) -> list[str]:
    awkward = catalogue.AWKWARD_ITEM_CODES if count > len(catalogue.AWKWARD_ITEM_CODES) else ()
    return [*(f"A{number:05}" for number in range(1, count - len(awkward) + 1)), *awkward]


def _item(number: int, code: str, suppliers: list[Record], random: Random) -> Record:
    article = random.choice(catalogue.PRODUCTS)
    size, series = random.choice(article.sizes), random.choice(catalogue.SERIES)
    scale = random.randrange(70, 160)
    stock = [_stock(warehouse, max(0, random.randrange(-40, 240))) for warehouse in catalogue.WAREHOUSES]
    discontinued = random.random() < 0.04
    description = (
        f"{article.name} of the {series} range, {size}. Sold by the {article.unit.replace('pcs', 'piece')}."
    )
    return {
        **blank(ITEM),
        "ItemCode": code,
        "ItemName": f"{article.name} {series}, {size}",
        "ForeignName": f"{article.german_name} {series}" if random.random() < 0.8 else None,
        "BarCode": _in_house_ean(number) if random.random() < 0.9 else None,
        "User_Text": random.choice((description, description, None, "")),
        "ItemsGroupCode": article.group,
        "Manufacturer": random.choice(tuple(catalogue.MANUFACTURERS)),
        "Mainsupplier": random.choice(suppliers)["CardCode"] if random.random() < 0.85 else None,
        "SalesUnit": article.unit,
        "SalesUnitWeight": Decimal(article.grams * scale // 100).scaleb(-3),
        "SalesWeightUnit": catalogue.KILOGRAM,
        "SalesVATGroup": "A2",
        "DefaultWarehouse": "01",
        "QuantityOnStock": sum(row["InStock"] for row in stock),
        "Valid": "tNO" if discontinued else "tYES",
        "Frozen": "tYES" if discontinued else "tNO",
        "ManageBatchNumbers": "tYES" if article.group == catalogue.BATCH_MANAGED_GROUP else "tNO",
        "U_WebShop": random.choice(("Y", "Y", "Y", "N", None)),
        "U_Keywords": f"{article.name}|{series}".lower(),
        "ItemPrices": _prices(article.cents * scale // 100, for_key_accounts=random.random() < 0.5),
        "ItemWarehouseInfoCollection": stock,
        **_history(random),
    }


def _in_house_ean(number: int) -> str:
    digits = f"20{number:010}"  # the prefix 20 belongs to no real product
    weighted = sum(map(int, digits[::2])) + 3 * sum(map(int, digits[1::2]))
    return f"{digits}{-weighted % 10}"


@cache
def _prices(cents: int, *, for_key_accounts: bool) -> list[Record]:
    """An item has a row for every price list, also where nobody entered a price."""
    rows = []
    for number, (_, factor) in catalogue.PRICE_LISTS.items():
        is_priced = for_key_accounts or number != 3
        rows.append(
            {
                "PriceList": number,
                "Price": money(Decimal(factor) * cents / 100) if is_priced else Decimal("0.0"),
                "Currency": "EUR" if is_priced else None,
                "BasePriceList": 1,
                "Factor": Decimal(factor),
            }
        )
    return rows


@cache
def _stock(warehouse: str, quantity: int) -> Record:
    amounts = {"InStock": quantity, "Committed": quantity // 9, "Ordered": 0 if quantity > 10 else 50}
    return (
        blank(ITEM_STOCK) | {"WarehouseCode": warehouse} | {n: Decimal(f"{a}.0") for n, a in amounts.items()}
    )


def _add_special_prices(
    database: Database, items: list[Record], customers: list[Record], random: Random
) -> None:
    for item in random.sample(items, min(len(items), SPECIAL_PRICES // 3)):
        for customer in random.sample(customers, 3):
            discount = random.choice((5, 10, 20))
            price = money(item["ItemPrices"][0]["Price"] * (100 - discount) / 100)
            key = {"ItemCode": item["ItemCode"], "CardCode": customer["CardCode"]}
            database.insert(
                "SpecialPrices", key | {"Price": price, "DiscountPercent": discount, "PriceListNum": 1}
            )


def _add_sale(database: Database, number: int, items: list[Record], customer: Record, random: Random) -> None:
    """An order and, for the older ones, its delivery."""
    sold = random.sample(items, min(len(items), random.randrange(1, 7)))
    status = "bost_Close" if number <= DELIVERED_ORDERS else "bost_Open"
    lines = [_line(item, customer["PriceListNum"], random.randrange(1, 25)) for item in sold]
    net = sum((line["LineTotal"] for line in lines), Decimal(0))
    day = 960 + number * 2
    header = {
        "CardCode": customer["CardCode"],
        "CardName": customer["CardName"],
        "NumAtCard": f"PO-{4700 + number}",
        "DocDueDate": _day(day + 7),
        "VatSum": money(net * VAT_RATE),
        "DocTotal": net + money(net * VAT_RATE),
    }
    ordered = {"DocumentStatus": status, "DocumentLines": [line | {"LineStatus": status} for line in lines]}
    order = database.insert("Orders", header | _entered_on(day, random) | ordered)
    if number <= DELIVERED_ORDERS:
        pairs = zip(order["DocumentLines"], sold, strict=True)
        delivered = {
            "TrackingNumber": f"TRK{900_000 + number}",
            "DocumentLines": [_delivered_line(line, item, order["DocEntry"]) for line, item in pairs],
        }
        database.insert("DeliveryNotes", header | _entered_on(day + 2, random) | delivered)


def _entered_on(day: int, random: Random) -> Record:
    time = _office_time(random)
    dates = dict.fromkeys(("DocDate", "CreationDate", "UpdateDate"), _day(day))
    return dates | {"DocTime": time[:5], "UpdateTime": time}


def _line(item: Record, price_list: int, quantity: int) -> Record:
    price = item["ItemPrices"][price_list - 1]["Price"]
    return {
        "ItemCode": item["ItemCode"],
        "ItemDescription": item["ItemName"],
        "WarehouseCode": "01",
        "Quantity": quantity,
        "UnitPrice": price,
        "Price": price,
        "LineTotal": price * quantity,
    }


def _delivered_line(line: Record, item: Record, order_entry: int) -> Record:
    batch = {
        "BatchNumber": f"B25-{order_entry:03}{line['LineNum']}",
        "ItemCode": line["ItemCode"],
        "Quantity": line["Quantity"],
        "ExpiryDate": "2028-12-31",
        "BaseLineNumber": line["LineNum"],
    }
    return line | {
        "BaseType": ORDER_OBJECT_TYPE,
        "BaseEntry": order_entry,
        "BaseLine": line["LineNum"],
        "LineStatus": "bost_Open",
        "BatchNumbers": [batch] if item["ManageBatchNumbers"] == "tYES" else [],
    }
