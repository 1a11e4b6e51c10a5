"""What counts as the same value, and the same list."""

from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import pytest

from waybill.connectors.read_back import ReadBack
from waybill.tasks.compare import field_differences
from waybill.tasks.reconcile.projection import Projection


def drifted(ours, theirs):
    projected = Projection(ReadBack("single"), ZoneInfo("Europe/Berlin")).of(ours, theirs)
    return [one.field for one in field_differences(projected, ours)]


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        (Decimal("2.50"), "2.5", True),
        (Decimal("0.3"), Decimal("0.30000000000000004"), True),
        ("2026-07-01T10:00:00Z", "2026-07-01T12:00:00.000+02:00", True),
        ("", None, True),
        (True, "1", True),
        (["a", "b"], ["b", "a"], True),
        ("0042", "42", False),
        (4006381333931000, 4006381333931001, False),
        (0, None, False),
        (False, None, False),
        ("a", "A", False),
        ("2026-07-01T10:00:00Z", "2026-07-01T10:00:00+02:00", False),
        (["a", "a", "b"], ["a", "b", "b"], False),
        ({"x": 1}, "text", False),
    ],
)
def test_values(ours, theirs, same):
    assert bool(drifted({"value": ours}, {"value": theirs, "other": 1})) != same


def test_one_changed_cell_is_found_whatever_the_order_of_the_rows():
    dice = Random(1)
    for _ in range(200):
        rows = [{"sku": f"A{n}", "count": dice.randint(1, 3), "note": "x"} for n in range(dice.randint(1, 8))]
        theirs = [row | {"id": dice.random()} for row in dice.sample(rows, len(rows))]
        assert drifted({"rows": rows}, {"rows": theirs}) == []
        changed = dice.choice(theirs)
        changed["count"] += 5
        assert drifted({"rows": rows}, {"rows": theirs}) == [f"rows[{changed['sku'][1:]}].count"]
