"""The starter's items and stock, judged by what the practice shop holds."""

import os
from decimal import Decimal
from pathlib import Path

import pytest

from tests.site import counts
from tests.starter.project import Starter
from waybill.sandbox import Fault, Sandbox, open_for_business

EARLIER = Path(__file__).with_name("earlier")


def product(starter, code="A00001"):
    (found,) = starter.in_shopware("product", productNumber=code)
    return found


def tiers(starter, code="A00001"):
    rows = starter.in_shopware("product_price", productId=product(starter, code)["id"])
    return sorted((row["quantityStart"], row["price"][0]["net"]) for row in rows)


def price(starter, currency="EUR", net=1, **more):
    ids = starter.shopware.ids["currency"]
    return {"currencyId": ids[currency], "net": net, "gross": net, "linked": False} | more


def by_hand(starter, code, **fields):
    known = {"productNumber": code, "name": "By hand", "taxId": starter.shopware.ids["tax"]["19"], "stock": 1}
    return starter.shopware.upsert("product", known | {"price": [price(starter)]} | fields)


def own_tier(starter):
    return {"ruleId": starter.shopware.ids["rule"]["always"], "quantityStart": 1, "price": [price(starter)]}


def set_stock(starter, in_stock, committed):
    rows = [{"WarehouseCode": "01", "InStock": in_stock, "Committed": committed}]
    starter.erp.update("Items", "A00001", {"ItemWarehouseInfoCollection": rows}, stamp=False)


def add_item(starter, code, amount=100, currency="EUR", **fields):
    prices = [{"PriceList": 1, "Price": amount, "Currency": currency}]
    item = {"ItemCode": code, "ItemName": code, "SalesVATGroup": "A2", "ItemPrices": prices}
    starter.erp.add("Items", item | fields)


def cases_after_a_run(starter):
    starter.workspace.activate()
    starter.workspace.route("items").run(full=True)
    return {case.key: case.reason for case in starter.workspace.cases()}


def test_an_editors_list_price_and_other_currency_outlast_changes_in_the_erp(starter):
    starter.sync("items")
    sold, list_price = product(starter), price(starter, net=99)
    edited = [sold["price"][0] | {"listPrice": list_price}, price(starter, "CHF", 77)]
    starter.shopware.upsert("product", {"id": sold["id"], "price": edited, "isCloseout": False})
    changed = {"ItemName": "Renamed", "ItemPrices": [{"PriceList": 1, "Price": 20, "Currency": "EUR"}]}
    starter.erp.update("Items", "A00001", changed)
    starter.sync("items")
    sold = product(starter)
    euros, francs = sold["price"]
    assert (sold["name"], euros["net"], euros["gross"]) == ("Renamed", 20, Decimal("23.80"))
    assert (euros["listPrice"]["net"], francs["net"], sold["isCloseout"]) == (99, 77, False)
    assert product(starter, "A00002")["isCloseout"]  # a new product stops selling at stock 0
    assert starter.command("reconcile", "items").exit_code == 0


@pytest.mark.parametrize("remedy", ["delete them", "remove", "keep"])
def test_an_adopted_products_own_tiers_are_a_review(starter, remedy):
    known = by_hand(starter, "A00002", prices=[own_tier(starter)])
    for _ in range(2):
        cases = cases_after_a_run(starter)
        assert list(cases) == ["A00002"]
        assert cases["A00002"].startswith("prices: the shop has 1 row of its own")
    assert len(starter.in_shopware("product")) == 12
    if remedy == "delete them":
        starter.shopware.delete(
            "product_price", starter.in_shopware("product_price", productId=known)[0]["id"]
        )
    else:
        starter.edit("routes/items.yaml", "other_rows: review", f"other_rows: {remedy}")
    assert cases_after_a_run(starter) == {}
    assert (product(starter, "A00002")["id"], len(tiers(starter, "A00002"))) == (known, remedy == "keep")
    assert product(starter, "A00002")["name"] != "By hand"


def test_an_order_that_is_cancelled_in_both_systems_leaves_the_stock_as_it_was(starter):
    set_stock(starter, 10, 0)
    starter.sync("items", "stock")
    order = starter.shopware.place_order(products={"A00001": 4})
    assert (starter.sync("stock"), product(starter)["stock"]) == ([], 6)
    set_stock(starter, 10, 4)
    starter.sync("stock")
    set_stock(starter, 10, 0)
    starter.sync("stock")
    starter.shopware.transition("order", order["id"], "cancel")
    assert product(starter)["stock"] == 14
    (write,) = starter.sync("stock")
    assert (product(starter)["stock"], len(write.json()[0]["payload"])) == (10, 1)
    assert starter.sync("stock") == []


def test_units_dates_and_currencies_are_read_or_give_a_case(starter):
    active = {
        "OVER": ({"ValidTo": "2020-12-31"}, False),
        "NOT YET": ({"ValidFrom": "2999-01-01"}, False),
        "VALID": ({"ValidFrom": "2020-01-01", "ValidTo": "2999-01-01"}, True),
        "FROZEN": ({"Frozen": "tYES", "FrozenFrom": "2020-01-01", "FrozenTo": "2999-01-01"}, False),
        "WAS FROZEN": ({"Frozen": "tYES", "FrozenTo": "2020-12-31"}, True),
        "WILL FREEZE": ({"Frozen": "tYES", "FrozenFrom": "2999-01-01"}, True),
    }
    reviewed = {
        "DOLLARS": ({"currency": "USD"}, 'its price is in "USD"'),
        "BOX": ({"SalesItemsPerUnit": 12}, "for each one that is ordered"),
        "NO UNIT": ({"SalesUnitWeight": 5}, "weight has no unit"),
        "NO TAX": ({"SalesVATGroup": None}, "the line marked TAX GROUP"),
        "FREE TIER": ({}, "would give the item away"),
        "DOLLAR TIER": ({}, 'discount is not in "EUR"'),
    }
    for code, (fields, _) in (active | reviewed).items():
        add_item(starter, code, **fields)
    add_item(starter, "GRAMS", SalesUnitWeight=500, SalesWeightUnit=2)
    for code, period, terms in (
        ("FREE TIER", {"SpecialPrice": 0}, {}),
        ("DOLLAR TIER", {"PriceCurrency": "USD"}, {}),
        ("GRAMS", {"PriceCurrency": "EUR"}, {}),
        ("VALID", {}, {"ValidTo": "2020-12-31"}),
    ):
        periods = [{"DateFrom": "2020-01-01", "SpecialPrice": 90} | period]
        special = {"ItemCode": code, "CardCode": "*1", "SpecialPriceDataAreas": periods}
        starter.erp.add("SpecialPrices", special | terms)
    by_hand(starter, "VALID", weight=3)

    cases = cases_after_a_run(starter)
    assert cases.keys() == reviewed.keys()
    for code, (_, words) in reviewed.items():
        assert words in cases[code]
        assert starter.in_shopware("product", productNumber=code) == []
    assert {code: product(starter, code)["active"] for code in active} == {
        code: sells for code, (_, sells) in active.items()
    }
    assert (product(starter, "GRAMS")["weight"], product(starter, "VALID")["weight"]) == (Decimal("0.5"), 3)
    assert (tiers(starter, "GRAMS"), tiers(starter, "VALID")) == ([(1, 90)], [])

    starter.edit("routes/items.yaml", "# empty: {fallback: A2}", "empty: {fallback: A1}")
    assert "NO TAX" not in cases_after_a_run(starter)
    sold = product(starter, "NO TAX")
    assert (sold["taxId"], sold["price"][0]["gross"]) == (starter.shopware.ids["tax"]["7"], 107)


def test_a_gross_list_is_not_taxed_again_and_one_that_has_ended_is_not_sent(starter):
    add_item(starter, "NEW", Decimal("11.90"))
    starter.erp.update("PriceLists", 1, {"IsGrossPrice": "tYES", "ValidTo": "2020-12-31"})
    cases = cases_after_a_run(starter)
    assert (len(cases), starter.in_shopware("product")) == (13, [])
    assert "the price list is not valid today" in cases["NEW"]

    starter.erp.update("PriceLists", 1, {"ValidTo": None})
    assert cases_after_a_run(starter) == {}
    (sold,) = product(starter, "NEW")["price"]
    assert (sold["net"], sold["gross"]) == (10, Decimal("11.90"))
    first_tier = starter.in_shopware("product_price", quantityStart=1)[0]["price"][0]
    assert first_tier["gross"] == starter.erp.record("Items", "A00001")["ItemPrices"][0]["Price"]


def test_a_first_load_takes_few_requests_and_each_record_has_its_own_outcome(tmp_path):
    size = 2000 if os.environ.get("WAYBILL_FULL_FAULT_TEST") else 200
    with Sandbox(items=size) as box:
        open_for_business(box)
        starter = Starter(box, tmp_path / "sync", "shopware")
        adopted = {code: by_hand(starter, code) for code in ("A00003", "A00150", "M8#20")}
        for route in ("items", "stock"):
            writes = starter.sync(route)
            assert {write.path for write in writes} == {"/api/_action/sync"}
            assert len(box.erp.requests) + len(box.shopware.requests) <= 20 + size / 40
        assert len(starter.in_shopware("product")) == size
        assert {code: product(starter, code)["id"] for code in adopted} == adopted
        assert starter.sync("items", "stock") == []

        for code in ("A00003", "A00004", "A00005", "A00006"):
            box.erp.update("Items", code, {"ItemName": f"New {code}"})
        box.shopware.reject = lambda _, row: "not this one" if row.get("name") == "New A00004" else None
        box.shopware.delete("product", product(starter, "A00005")["id"])
        cases = cases_after_a_run(starter)
        assert cases.keys() == {"A00004", "A00005"}
        assert ("not this one" in cases["A00004"], "no longer has it" in cases["A00005"]) == (True, True)
        assert [product(starter, code)["name"] for code in ("A00003", "A00006")] == [
            "New A00003",
            "New A00006",
        ]


def test_an_adopted_product_that_was_deleted_is_created_again_and_gets_its_stock(starter):
    known = by_hand(starter, "A00001")
    starter.sync("items", "stock")
    starter.shopware.delete("product", known)
    starter.erp.update("Items", "A00001", {"ItemName": "Renamed"})
    cases_after_a_run(starter)
    (case,) = starter.workspace.cases()
    assert starter.command("cases", "resolve", "items", case.key, "--not-there").exit_code == 0
    starter.erp.update("Items", "A00001", {"ItemName": "Again"})
    set_stock(starter, 7, 0)
    starter.sync("items", "stock")
    assert (product(starter)["name"], product(starter)["stock"], len(tiers(starter))) == ("Again", 7, 3)


@pytest.mark.parametrize("arrived", [True, False])
def test_a_load_whose_answers_are_lost_makes_each_product_once(starter, arrived):
    starter.edit(
        "waybill.yaml", "    type: shopware\n", "    type: shopware\n    retries: 0\n    settle: 0\n"
    )
    known = by_hand(starter, "A00002")
    starter.shopware.faults.append(Fault(match="/sync$", drop=True, after_commit=arrived, times=None))
    starter.workspace.activate()
    assert "succeeded" not in counts(starter.workspace.route("items").run())
    starter.shopware.faults.clear()
    starter.sync("items", "stock")
    assert (len(starter.in_shopware("product")), len(starter.in_shopware("product_visibility"))) == (12, 11)
    assert (product(starter, "A00002")["id"], len(tiers(starter)), starter.workspace.cases()) == (
        known,
        3,
        [],
    )


@pytest.mark.parametrize("status", [503, 403])
def test_a_shop_that_cannot_be_searched_fills_neither_the_history_nor_the_cases(starter, status):
    def run_while_it_fails(route):
        starter.shopware.faults.append(Fault(match="/search/", status=status, times=None))
        report = starter.workspace.route(route).run(full=True)
        starter.shopware.faults.clear()
        assert (report.status, counts(report), f"HTTP {status}" in report.reason) == (
            "failed",
            {"blocked": 12},
            True,
        )
        return len(starter.json("history", route)[1]["jobs"]), starter.workspace.cases()

    starter.edit("waybill.yaml", "    type: shopware\n", "    type: shopware\n    retries: 0\n")
    starter.workspace.activate()
    assert run_while_it_fails("items") == (0, [])
    starter.sync("items", "stock")
    assert run_while_it_fails("stock") == (12, [])
    assert (starter.sync("stock"), len(starter.shopware.requests) < 6) == ([], True)


def test_an_earlier_project_keeps_working_and_takes_over_the_new_routes(starter):
    def take(routes):
        for name, text in routes.items():
            starter.write(name, text)

    names = ("routes/items.yaml", "routes/stock.yaml")
    present = {name: (starter.folder / name).read_text() for name in names}
    take({name: (EARLIER / name).read_text() for name in names})
    starter.erp.update("Items", "A00002", {"SalesUnitWeight": 500, "SalesWeightUnit": 2})
    starter.sync("items", "stock")
    before = [(row["id"], row["stock"]) for row in starter.in_shopware("product")], tiers(starter)
    assert (product(starter, "A00002")["weight"], len(before[0])) == (500, 12)

    take(present)
    starter.sync("items")
    assert starter.sync("items", "stock") == []
    assert ([(row["id"], row["stock"]) for row in starter.in_shopware("product")], tiers(starter)) == before
    assert product(starter, "A00002")["weight"] == Decimal("0.5")
