"""An update reaches the line that we sent, and no other."""

import pytest

from tests.delivery.orders import LINES, order_step
from tests.delivery.situations import slow
from tests.delivery.test_left_behind import patching, sync
from waybill.sandbox import Fault

RED, BLUE = ({"sku": "A00001", "quantity": 1, "text": text} for text in ("red", "blue"))
FREIGHT = [{"to": "ExpenseCode", "from": "code"}, {"to": "LineTotal", "from": "amount"}]


@pytest.fixture
def site(site):
    step = order_step(update={"method": "PATCH"})
    step["mappings"][-1:] = [
        {
            "list": "DocumentLines",
            "from": "lines[*]",
            "mappings": [*LINES, {"to": "FreeText", "from": "text"}],
        },
        {"list": "DocumentAdditionalExpenses", "from": "fees[*]", "mappings": FREIGHT},
    ]
    patching(site, step)
    return site


def held(site, *fields, rows="DocumentLines"):
    return [tuple(map(row.get, fields)) for row in site.erp.records("Orders")[0][rows]]


def edit(site, change, rows="DocumentLines"):
    (order,) = site.erp.records("Orders")
    site.erp.update("Orders", order["DocEntry"], {rows: change(order[rows])})


@slow
def test_of_two_lines_of_one_item_the_one_that_is_left_is_not_taken_for_the_other(site):
    sync(site, lines=[RED, BLUE])
    edit(site, lambda lines: lines[1:])
    assert sync(site, lines=[RED | {"quantity": 5}, BLUE]) == {"conflict": 1}
    assert held(site, "FreeText", "Quantity") == [("blue", 1)]
    assert sync(site, lines=[RED, BLUE | {"quantity": 2}]) == {"succeeded": 1}
    assert held(site, "FreeText", "Quantity") == [("blue", 2)]


@slow
def test_a_change_does_not_go_to_their_line_of_the_same_item(site):
    sync(site, lines=[RED])
    edit(site, lambda lines: [lines[0] | {"LineNum": 1, "FreeText": "a free sample"}, lines[0]])
    sync(site, lines=[RED | {"quantity": 5}])
    assert sorted(held(site, "FreeText", "Quantity")) == [("a free sample", 1), ("red", 5)]


@pytest.mark.parametrize(("keep", "quantity"), [("ours", 1), ("theirs", 9)])
@slow
def test_a_new_line_does_not_overwrite_theirs_unasked(site, keep, quantity):
    sync(site, lines=[RED])
    edit(site, lambda lines: [*lines, {"LineNum": 1, "ItemCode": "A00002", "Quantity": 9}])
    assert sync(site, lines=[RED, {"sku": "A00002", "quantity": 1}]) == {"conflict": 1}
    assert held(site, "Quantity") == [(1,), (9,)]
    site.workspace.route("orders").resolve("W1", how=keep)
    assert (held(site, "Quantity"), site.workspace.cases()) == ([(1,), (quantity,)], [])


@slow
def test_our_freight_does_not_replace_their_insurance(site):
    rows = "DocumentAdditionalExpenses"
    sync(site)
    edit(site, lambda _: [{"LineNum": 0, "ExpenseCode": 2, "LineTotal": 30}], rows)
    for amount in (5, 6):
        assert sync(site, fees=[{"code": 1, "amount": amount}]) == {"succeeded": 1}
        assert held(site, "ExpenseCode", "LineTotal", rows=rows) == [(2, 30), (1, amount)]


@slow
def test_a_line_whose_item_the_erp_spells_otherwise_is_added_once(site):
    site.erp.case_sensitive = False
    site.settings(erp={"settle": 0.01})
    sync(site, lines=[RED])
    site.erp.faults.append(Fault(method="PATCH", status=502, after_commit=True))
    for quantity in (1, 2):
        assert sync(site, lines=[RED, {"sku": "a00002", "quantity": quantity}]) == {"succeeded": 1}
        assert held(site, "ItemCode", "Quantity") == [("A00001", 1), ("A00002", quantity)]


def numbered(site, first, **headers):
    """Returns what sends lines of these items, each with its position as its LineNum."""
    step = order_step(update={"method": "PATCH"}, headers=headers)
    rows = [*LINES, {"to": "LineNum", "from": "position"}, {"to": "UnitPrice", "value": 7}]
    step["mappings"][-1] = step["mappings"][-1] | {"mappings": rows}
    patching(site, step)

    def send(**quantities):
        lines = enumerate(quantities.items(), first)
        return sync(site, lines=[{"position": at, "sku": sku, "quantity": one} for at, (sku, one) in lines])

    return send


@pytest.mark.parametrize("first", [0, pytest.param(1, marks=slow)])
def test_lines_keep_their_items_and_prices_whatever_numbers_the_erp_gives(site, first):
    send = numbered(site, first, **{"B1S-ReplaceCollectionsOnPatch": "true"})
    for lines in (
        {"A00001": 1, "A00002": 1},
        {"A00001": 5, "A00002": 1},
        {"A00003": 5, "A00002": 1, "A00004": 2},
        {"A00002": 1, "A00004": 2},
    ):
        assert send(**lines) == {"succeeded": 1}
        assert held(site, "ItemCode", "Quantity", "UnitPrice") == [(*line, 7) for line in lines.items()]
