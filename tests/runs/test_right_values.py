"""Values that are spelt in another way than the route expects, judged by what the target holds."""

from decimal import Decimal

import pytest

from tests.reconcile.using import fields, reconcile
from tests.site import when


def test_an_amount_that_comes_as_text_equals_its_number(site):
    totals = {"free": "0.00", "usual": "4.90", "other": "5.90", "code": "04.9"}
    products = [{"ItemCode": code, "ItemName": code, "shipping": total} for code, total in totals.items()]
    site.rest_route(products, source={"filter": [when("shipping", "none_of", [0, Decimal("4.9")])]})
    site.run()
    assert sorted(site.articles()) == ["code", "other"]


def test_two_fields_are_ordered_by_what_they_spell(site):
    pairs = {
        "late": ("04.03.2026", "10.02.2026"),
        "early": ("10.02.2026", "04.03.2026"),
        "early-iso": ("2026-02-10", "04.03.2026"),
        "more": ("10,5", "9,5"),
        "less": ("9,5", "10"),
        "after": ("10:00", "9:30"),
        "before": ("9:30", "10:00"),
        "unclear": ("3/4/2026", "10/2/2026"),
    }
    products = [{"ItemCode": code, "ItemName": code, "a": a, "b": b} for code, (a, b) in pairs.items()]
    site.rest_route(products, source={"filter": [when("a", "greater_than", {"from": "b"})]})
    site.run()
    assert sorted(site.articles()) == ["after", "late", "more"]


def test_a_table_finds_a_number_whatever_its_decimal_places(site):
    site.write("tables/taxes.yaml", "{entries: {19: full, 5.50: low, '07': code}, default: none}")
    rates = {"a": Decimal("19.0"), "b": Decimal("5.5"), "c": 7, "d": "19.0"}
    products = [{"ItemCode": code, "ItemName": code, "rate": rate} for code, rate in rates.items()]
    site.rest_route(products, rows=[{"to": "tax", "from": "rate", "transform": [{"table": "taxes"}]}])
    site.run()
    taxes = {code: article["tax"] for code, article in site.articles().items()}
    assert taxes == {"a": "full", "b": "low", "c": "none", "d": "none"}


def test_an_afternoon_stays_one(site):
    times = {"a": "4.3.2026 02:30 PM", "b": "4.3.2026 14:30 PM"}
    products = [{"ItemCode": code, "ItemName": code, "at": time} for code, time in times.items()]
    site.rest_route(
        products, rows=[{"to": "at", "from": "at", "transform": [{"to_datetime": "d.M.yyyy HH:mm a"}]}]
    )
    site.run()
    assert [article["at"] for article in site.articles().values()] == ["2026-03-04T14:30:00"] * 2


@pytest.mark.parametrize(
    ("field", "ours", "theirs", "is_drift"),
    [
        ("SalesUnitWeight", Decimal("0.012"), Decimal("0.016"), True),
        ("SalesUnitWeight", Decimal("0.012"), Decimal("0.01"), False),
        ("SupplierCatalogNo", "4711.10", "4711.1", True),
    ],
)
def test_the_erp_may_round_a_number_and_change_nothing_else(site, field, ours, theirs, is_drift):
    step = {
        "path": "Items",
        "mappings": [{"to": "ItemCode", "from": "ItemCode", "key": True}, {"to": field, "from": "value"}],
    }
    site.rest_route([{"ItemCode": "NEW", "value": ours}], target="erp", step=step)
    site.run()
    site.erp.update("Items", "NEW", {field: theirs})
    assert fields(reconcile(site)) == ({("NEW", field): (ours, theirs)} if is_drift else {})
