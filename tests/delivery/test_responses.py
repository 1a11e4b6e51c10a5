"""What later steps read of a step is what the target has, however that came to have it."""

import pytest

from tests.delivery.orders import import_orders, order_step
from tests.delivery.situations import NEW_ORDER, QUICK, slow
from tests.delivery.test_left_behind import FEED, sync
from tests.delivery.test_patching import THREE_LINES
from tests.site import counts, when
from waybill.sandbox import Fault

INVOICE = {
    "id": "invoice",
    "path": "Invoices",
    "if": [when("paid", "equals", True)],
    "mappings": [
        {"to": "CardCode", "value": "C10001"},
        {"to": "NumAtCard", "from": "Steps.order.DocNum", "transform": ["to_text"]},
        {
            "list": "DocumentLines",
            "from": "Steps.order.DocumentLines[*]",
            "mappings": [{"to": "ItemCode", "from": "ItemCode"}, {"to": "Quantity", "from": "Quantity"}],
        },
    ],
}


def invoicing(site, order):
    site.settings(erp=QUICK)
    site.erp.clear("Invoices")
    import_orders(site, order | {"primary": True}, INVOICE, source=FEED)


def billed(site, name):
    (document,) = site.erp.records(name)
    return document["DocTotal"], [(line["ItemCode"], line["Quantity"]) for line in document["DocumentLines"]]


@pytest.mark.parametrize("is_read_back", [True, pytest.param(False, marks=slow)])
def test_an_invoice_has_the_line_that_an_update_has_added_to_its_order(site, is_read_back):
    invoicing(site, order_step(update={"method": "PATCH"}))
    sync(site)
    site.erp.faults += [Fault(method="GET", match=r"Orders\(", skip=1, status=503)] * (not is_read_back)
    sync(site, lines=THREE_LINES, paid=True)
    site.run("orders")
    assert (billed(site, "Invoices"), site.workspace.cases()) == (billed(site, "Orders"), [])


@pytest.mark.parametrize("anyway", [False, pytest.param(True, marks=slow)])
def test_later_steps_read_the_order_that_a_person_has_named(site, anyway):
    invoicing(site, order_step(find=False))
    site.erp.faults.append(Fault(**NEW_ORDER, status=502, after_commit=True))
    assert sync(site, paid=True) == {"clarification": 1}
    (order,) = site.erp.records("Orders")
    route = site.workspace.route("orders")
    report = route.resolve("W1", how="there", target_key=order["DocEntry"], anyway=anyway)
    assert (counts(report), billed(site, "Invoices")) == ({"succeeded": 1}, billed(site, "Orders"))
    assert site.erp.records("Invoices")[0]["NumAtCard"] == str(order["DocNum"])
