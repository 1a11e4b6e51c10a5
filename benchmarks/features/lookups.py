"""Exports that look things up: additional data, linked objects and value tables."""

from benchmarks.features.bench import Bench, expect
from tests.site import when

_LINES = 10
_DOCUMENT_KEY = {"to": "id", "from": "DocEntry", "key": True}
_IN_BULK = {"path": "articles/bulk?key=id"}


def row_data(bench: Bench) -> None:
    notes = _deliveries(bench)
    where = [when("ItemCode", "equals", {"from": "ItemCode"})]
    item = {
        "name": "Item",
        "rows": "DocumentLines[*]",
        "object": "Items",
        "fields": ["ItemName"],
        "where": where,
    }
    name = {"to": "$", "from": "Element.Enrichments.Item.ItemName"}
    rows = [_DOCUMENT_KEY, {"list": "names", "from": "DocumentLines[*]", "mappings": [name]}]
    bench.route(
        source={"endpoint": "DeliveryNotes"},
        step={"mappings": rows, "bulk": _IN_BULK},
        additional_data=[item],
    )
    bench.first_run(f"deliveries with additional data for {_LINES} lines")
    names = {one["ItemCode"]: one["ItemName"] for one in bench.erp.records("Items")}
    expect(
        "names",
        {key: article["names"] for key, article in bench.articles().items()},
        {key: [names[code] for code in codes] for key, codes in notes.items()},
    )


def linked_filter(bench: Bench) -> None:
    notes = _deliveries(bench)
    link = {
        "name": "Item",
        "from": "DocumentLines",
        "field": "ItemCode",
        "object": "Items",
        "target_field": "ItemCode",
    }
    conditions = [
        when("BusinessPartner.CardName", "equals", "Wanted"),
        when("DocumentLines.Item.ItemsGroupCode", "equals", 100),
    ]
    source = {"endpoint": "DeliveryNotes", "links": [link], "filter": conditions}
    bench.route(source=source, step={"mappings": [_DOCUMENT_KEY], "bulk": _IN_BULK})
    bench.first_run("deliveries filtered by partner and by item")
    grouped = {one["ItemCode"] for one in bench.erp.records("Items") if one["ItemsGroupCode"] == 100}
    wanted = [key for key, codes in list(notes.items())[::2] if not grouped.isdisjoint(codes)]
    expect("deliveries", sorted(bench.articles()), sorted(wanted))


def value_table(bench: Bench) -> None:
    entries = {f"P{number:07}": f"other {number}" for number in range(bench.size)}
    expected = {code: f"own {number}" for number, code in enumerate(bench.codes())}
    bench.write(
        "tables/codes.csv",
        "from,to\n" + "".join(f"{old},{new}\n" for old, new in (entries | expected).items()),
    )
    bench.route(rows=[{"to": "code", "from": "ItemCode", "transform": [{"table": "codes"}]}])
    bench.timed("rows of a value table: activate", "activate")
    bench.timed("rows of a value table: a short run", "run", "items")
    expect("codes", {key: article["code"] for key, article in bench.articles().items()}, expected)


def _deliveries(bench: Bench) -> dict[str, list[str]]:
    """Each for a partner of its own, of which every other is called Wanted. Returns their item codes."""
    bench.erp.clear("DeliveryNotes")
    codes, notes = bench.codes(), {}
    for number in range(bench.size):
        partner = {"CardCode": f"K{number:06}"}
        bench.erp.add("BusinessPartners", partner | {"CardName": "Other" if number % 2 else "Wanted"})
        own = [codes[(number * _LINES + line) * 7 % len(codes)] for line in range(_LINES)]
        lines = [{"LineNum": line, "ItemCode": code} for line, code in enumerate(own)]
        notes[str(bench.erp.add("DeliveryNotes", partner | {"DocumentLines": lines})["DocEntry"])] = own
    return notes
