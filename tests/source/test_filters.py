import operator
import random
from datetime import datetime
from decimal import Decimal
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest

from tests.site import counts, when
from waybill import ConfigError
from waybill.sandbox import Fault

TODAY = datetime.now(ZoneInfo("Europe/Berlin")).date().isoformat()
TEXTS = [
    "L1",
    "l1",
    "L10",
    "KSC-1",
    "ksc-1",
    "50%",
    "5_",
    "501",
    "O'Neil",
    "Größe",
    "GRÖSSE",
    "a b",
    "[a]",
    "0042",
    "42",
]
VALUES = {
    "ForeignName": TEXTS,
    "SalesUnitWeight": [Decimal(text) for text in ("0", "0.1", "0.10", "1.5", "-2", "100")],
    "Manufacturer": [-1, 1, 2, 3],
    "UpdateDate": ["2025-12-31", "2026-01-01", "2026-06-15", TODAY],
    "Valid": ["tYES", "tNO"],
}
ORDER = {
    "greater_than": operator.gt,
    "at_least": operator.ge,
    "less_than": operator.lt,
    "at_most": operator.le,
}
TEXT = {"contains": operator.contains, "starts_with": str.startswith, "ends_with": str.endswith}
OPPOSITES = {
    "not_equals": "equals",
    "none_of": "one_of",
    "not_contains": "contains",
    "not_starts_with": "starts_with",
    "is_not_empty": "is_empty",
}
EQUALITY = ["equals", "not_equals", "one_of", "none_of", "is_empty", "is_not_empty"]


def random_condition(chance, depth=0):
    if depth < 2 and chance.random() < 0.35:
        return {
            chance.choice(["any", "all"]): [
                random_condition(chance, depth + 1) for _ in range(chance.randint(1, 3))
            ]
        }
    field = chance.choice([*VALUES, "ForeignName", "ItemPrices.Price"])
    pool = VALUES.get(field, VALUES["SalesUnitWeight"])
    extra = {"ForeignName": [*TEXT, "not_contains", "not_starts_with"], "Valid": []}.get(field, list(ORDER))
    op = chance.choice(EQUALITY + extra)
    if op.endswith("empty"):
        return when(field, op)
    if op.endswith("_of"):
        return when(field, op, chance.sample(pool, 2))
    value = chance.choice(pool)
    if op.removeprefix("not_") in TEXT:
        value = value[:2] if chance.random() < 0.5 else value[-2:]
    if field == "Manufacturer" and op in ORDER and chance.random() < 0.3:
        value += Decimal("0.5")
    return when(field, op, {"today": True} if value == TODAY else value)


def by_the_rules(condition, item):
    """The rules as the manual states them, written without the product's evaluator."""
    if "field" not in condition:
        ((kind, parts),) = condition.items()
        return {"any": any, "all": all}[kind](by_the_rules(part, item) for part in parts)
    wanted = TODAY if condition.get("value") == {"today": True} else condition.get("value")

    def holds(op, value):
        if op in OPPOSITES:
            return not holds(OPPOSITES[op], value)
        if op == "is_empty" or value in (None, ""):
            return op == "is_empty" and value in (None, "")
        return (
            value in wanted if op == "one_of" else (ORDER | TEXT | {"equals": operator.eq})[op](value, wanted)
        )

    if condition["field"] == "ItemPrices.Price":
        return any(holds(condition["op"], row["Price"]) for row in item["ItemPrices"])
    return holds(condition["op"], item[condition["field"]])


@pytest.mark.parametrize(("case_sensitive", "version"), [(True, "v2"), (False, "v1")])
def test_random_filters_send_exactly_the_records_that_the_rules_select(site, case_sensitive, version):
    chance = random.Random(case_sensitive)
    site.settings(erp={"url": site.erp.url(version)})
    site.erp.case_sensitive, site.erp.max_page_size = case_sensitive, 15
    for code in site.codes():
        values = {field: chance.choice([*pool, None]) for field, pool in VALUES.items()}
        prices = [
            {"PriceList": n, "Price": chance.choice([*VALUES["SalesUnitWeight"], None])}
            for n in range(chance.randint(0, 2))
        ]
        site.erp.update("Items", code, values | {"ItemPrices": prices})
    site.erp.update("Items", "A00001", {"ForeignName": ""})
    narrowed = 0
    for _ in range(30):
        conditions = [random_condition(chance) for _ in range(chance.randint(1, 2))]
        site.route(source={"filter": conditions})
        assert site.run(force=True).reason is None
        expected = [
            item["ItemCode"] for item in site.erp.records("Items") if by_the_rules({"all": conditions}, item)
        ]
        assert site.written() == sorted(expected), conditions
        narrowed += "$filter" in next(
            request.target for request in site.erp.requests if "/Items" in request.target
        )
    assert narrowed > 10


def test_the_server_does_what_it_can(site):
    conditions = [
        when("ItemsGroupCode", "one_of", [100, 101]),
        when("Frozen", "not_equals", True),
        when("ItemName", "not_contains", "x"),
    ]
    site.route(source={"filter": conditions})
    site.run()
    assert unquote(site.erp.requests[-2].target).endswith(
        "$filter=(ItemsGroupCode eq 100 or ItemsGroupCode eq 101) and (Frozen ne 'tYES' or Frozen eq null)"
    )


def test_a_list_of_values_too_long_for_a_url_is_decided_here(site):
    site.route(source={"filter": [when("ItemCode", "one_of", ["A00001", *(f"X{n}" for n in range(5000))])]})
    site.run()
    assert site.written() == ["A00001"]


def orders_route(site, conditions, **source):
    mappings = [{"to": "id", "from": "DocEntry", "key": True}]
    site.route(source={"endpoint": "Orders", "filter": conditions} | source, step={"mappings": mappings})


def sent_orders(site):
    site.run()
    return sorted(map(int, site.written()))


def test_a_discovered_link_is_followed_in_one_request(site):
    partners = {partner["CardCode"]: partner for partner in site.erp.records("BusinessPartners")}
    orders = site.erp.records("Orders")
    name = partners[orders[0]["CardCode"]]["CardName"]
    orders_route(
        site,
        [
            {
                "any": [
                    when("BusinessPartner.CardName", "equals", name),
                    when("BusinessPartner.CardName", "equals", name.upper()),
                ]
            }
        ],
    )
    assert sent_orders(site) == [
        order["DocEntry"] for order in orders if order["CardCode"] == orders[0]["CardCode"]
    ]
    assert sum("/BusinessPartners" in request.target for request in site.erp.requests) == 1
    assert site.json("count", "items")[1]["count"] == len(site.written())


def test_is_present_and_negations_where_the_linked_object_is_missing(site):
    orders = site.erp.records("Orders")
    site.erp.delete("BusinessPartners", orders[0]["CardCode"])
    orders_route(site, [when("BusinessPartner", "is_present")])
    assert sent_orders(site) == [
        order["DocEntry"] for order in orders if order["CardCode"] != orders[0]["CardCode"]
    ]
    orders_route(site, [when("BusinessPartner.CardName", "not_equals", "x")])
    assert site.workspace.route("items").count() == len(orders)


@pytest.mark.parametrize("metadata", [True, False])
def test_a_configured_link_from_a_collection(site, metadata):
    if not metadata:
        site.erp.faults.append(Fault(match="metadata", status=404, times=None))
    link = {
        "name": "Item",
        "from": "DocumentLines",
        "field": "ItemCode",
        "object": "Items",
        "target_field": "ItemCode",
    }
    tools = {item["ItemCode"] for item in site.erp.records("Items") if item["ItemsGroupCode"] == 100}
    orders_route(
        site, [when("DocumentLines.Item.ItemsGroupCode", "equals", 100)], links=[link], key="DocEntry"
    )
    expected = [
        order["DocEntry"]
        for order in site.erp.records("Orders")
        if tools & {line["ItemCode"] for line in order["DocumentLines"]}
    ]
    assert sent_orders(site) == expected
    assert 0 < len(expected) < 60


def test_a_link_that_cannot_be_followed_is_no_empty_selection(site):
    orders_route(site, [when("BusinessPartner.CardName", "equals", "x")], key="DocEntry")
    site.erp.faults.append(Fault(match="metadata", status=404))
    with pytest.raises(ConfigError, match="cannot be followed"):
        site.run()
    site.erp.faults.append(Fault(match="BusinessPartners", status=400))
    assert "looking up BusinessPartners failed" in site.run().reason


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (when("BusinessPartner.CardNme", "equals", "x"), 'did you mean "CardName"?'),
        (when("BusinessPartnr", "is_present"), 'did you mean "BusinessPartner"?'),
        (when("BusinessPartner", "equals", "x"), "use is_present"),
        (when("DocumentLines.ItemCod", "equals", "x"), 'did you mean "ItemCode"?'),
        (when("DocTotal", "contains", "1"), "does not apply"),
    ],
)
def test_mistakes_in_a_filter_are_found_at_their_line(site, condition, message):
    site.workspace.fields()
    orders_route(site, [when("DocEntry", "at_least", 0), condition])
    (finding,) = site.workspace.validate()
    assert (finding.path.startswith("source.filter[1]"), message in str(finding)) == (True, True)


def test_count_needs_no_activation_and_sends_nothing(site):
    site.route(source={"filter": [when("ItemCode", "starts_with", "A0000")]})
    assert (
        site.command("count", "items").output
        == f"{sum(code.startswith('A0000') for code in site.codes())} records\n"
    )
    assert site.shop.requests == []


def test_a_record_that_the_filter_cannot_judge_gets_a_case(site):
    products = [
        {"ItemCode": "A", "stock": 5},
        {"ItemCode": "B", "stock": "many"},
        {"ItemCode": "C", "stock": 0},
    ]
    site.rest_route(products, source={"filter": [when("stock", "greater_than", 1)]})
    assert counts(site.run()) == {"clarification": 1, "succeeded": 1}
