"""Compiled mappings beside jsonpath-ng's find() per field: python -m benchmarks.mapping_speed"""

import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from jsonpath_ng.ext import parse
from pydantic import TypeAdapter

from waybill.config.findings import Place
from waybill.config.mappings import Mapping
from waybill.config.tables import Table
from waybill.config.yaml_file import parse_yaml
from waybill.mapping import Mapped, Message, Scope, compile_document

GROUPS = {"100": "tools", "101": "garden", "102": "kitchen", "103": "office"}
ITEM_ROWS = """
- {to: key, from: ItemCode, key: true}
- {to: sku, from: ItemCode, transform: upper}
- {to: name, from: ItemName, transform: trim}
- {to: title, transform: {concat: [{from: ItemCode}, " - ", {from: ForeignName}]}}
- {to: active, from: Valid, transform: to_boolean}
- {to: category, from: ItemsGroupCode, transform: {table: groups}}
- {to: ean, from: BarCode}
- {to: grams, from: SalesUnitWeight, transform: {multiply: 1000}}
- {to: updated, from: UpdateDate, transform: {format_date: german_date}}
- {to: stock, from: "ItemWarehouseInfoCollection[*].InStock", aggregate: sum}
- {to: price, from: "ItemPrices[?@.PriceList==1].Price"}
- list: prices
  from: ItemPrices[*]
  filter: [{field: PriceList, op: at_most, value: 3}]
  mappings: [{to: list, from: PriceList}, {to: net, from: Price}, {to: currency, from: Currency}]
- {to: unit, from: SalesUnit, transform: upper}
- {to: maker, from: Manufacturer}
- {to: description, from: User_Text, transform: trim}
"""
ORDER_ROWS = """
- {to: total, from: "DocumentLines[*].Price", aggregate: sum}
- list: lines
  from: DocumentLines[*]
  mappings:
    - {to: order, from: OriginalPayload.DocNum}
    - {to: sku, from: ItemCode}
    - {to: gross, from: Price, transform: [{multiply: 1.19}, {round: 2}]}
"""


def item(number: int) -> dict[str, Any]:
    return {
        "ItemCode": f"a{number:06}",
        "ItemName": f"  Hex key {number} with handle  ",
        "ForeignName": f"Sechskantschlüssel {number}",
        "Valid": "tYES" if number % 7 else "tNO",
        "ItemsGroupCode": 100 + number % 5,
        "BarCode": f"40{number:011}",
        "SalesUnitWeight": Decimal(1 + number % 400) / 8,
        "UpdateDate": f"2026-{1 + number % 12:02}-{1 + number % 28:02}",
        "SalesUnit": "pcs",
        "Manufacturer": 1 + number % 9,
        "User_Text": "Hardened steel, long arm, ball end, for daily use in the workshop.",
        "ItemPrices": [
            {"PriceList": n, "Price": Decimal(100 * n + number) / 100, "Currency": "EUR"}
            for n in range(1, 11)
        ],
        "ItemWarehouseInfoCollection": [{"InStock": Decimal(f"{number * n % 500}.0")} for n in (1, 2, 3)],
    }


def order(lines: int) -> dict[str, Any]:
    rows = [{"ItemCode": f"a{line}", "Price": Decimal(line) / 100} for line in range(lines)]
    return {"DocNum": 1, "DocumentLines": rows}


def compiled(rows: str) -> Callable[[Message], Mapped]:
    place = parse_yaml(rows, Place("rows"))
    assert place
    mappings = TypeAdapter(list[Mapping]).validate_python(place.document)
    mapper = compile_document(
        mappings, Scope(tables={"groups": Table(entries=GROUPS, default="other")}), place
    )
    assert not place.findings, place.findings
    return mapper


def with_find() -> Callable[[Message], dict[str, Any]]:
    """The same document, with every path parsed once beforehand and plain Python for the rest."""
    names = [*item(0), "PriceList", "Price", "Currency"]
    paths = {name: parse(f"$.{name}") for name in names}
    stock, price = (
        parse("$.ItemWarehouseInfoCollection[*].InStock"),
        parse("$.ItemPrices[?@.PriceList==1].Price"),
    )
    prices = parse("$.ItemPrices[?@.PriceList<=3]")

    def map_item(message: Message) -> dict[str, Any]:
        record = message["OriginalPayload"]

        def one(name: str, within: Any = record) -> Any:
            return paths[name].find(within)[0].value

        rows = [match.value for match in prices.find(record)]
        return {
            "key": one("ItemCode"),
            "sku": one("ItemCode").upper(),
            "name": one("ItemName").strip(),
            "title": f"{one('ItemCode')} - {one('ForeignName')}",
            "active": one("Valid") == "tYES",
            "category": GROUPS.get(str(one("ItemsGroupCode")), "other"),
            "ean": one("BarCode"),
            "grams": one("SalesUnitWeight") * 1000,
            "updated": ".".join(reversed(one("UpdateDate").split("-"))),
            "stock": sum(match.value for match in stock.find(record)),
            "price": price.find(record)[0].value,
            "prices": [
                {"list": one("PriceList", row), "net": one("Price", row), "currency": one("Currency", row)}
                for row in rows
            ],
            "unit": one("SalesUnit").upper(),
            "maker": one("Manufacturer"),
            "description": one("User_Text").strip(),
        }

    return map_item


def best_seconds(*contenders: tuple[Callable[[Message], Any], list[Message]]) -> list[float]:
    """Processor time per message. The contenders take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(15):
        for index, (function, messages) in enumerate(contenders):
            start = time.process_time()
            for message in messages:
                function(message)
            best[index] = min(best[index], (time.process_time() - start) / len(messages))
    return best


def main() -> None:
    items = [{"OriginalPayload": item(number)} for number in range(500)]
    ours, theirs = compiled(ITEM_ROWS), with_find()
    assert all(ours(message).document == theirs(message) for message in items)
    fast, slow = best_seconds((ours, items), (theirs, items))
    print(f"15 fields: {fast * 1e6:.1f} µs, with find() {slow * 1e6:.1f} µs: {slow / fast:.1f}x as fast")

    map_order = compiled(ORDER_ROWS)
    small, large = best_seconds(*((map_order, [{"OriginalPayload": order(n)}]) for n in (1_000, 10_000)))
    print(f"1,000 lines: {small * 1e3:.1f} ms, 10,000: {large * 1e3:.1f} ms: {large / small:.1f}x the cost")


if __name__ == "__main__":
    main()
