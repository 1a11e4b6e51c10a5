"""States of a site that wait for a person."""

from tests.delivery.orders import import_orders, order_step, place
from tests.site import counts, when
from waybill.sandbox import Fault

ACTIVE = {
    "to": "active",
    "transform": [
        {"cases": [{"if": [when("EventType", "equals", "Delete")], "then": False}, {"otherwise": True}]}
    ],
}


def suspend_cleanup(site):
    """15 of the 40 items are gone."""
    site.route(source={"on_exit": "deactivate"}, rows=[ACTIVE], name="Items")
    site.run()
    for code in site.codes()[-15:]:
        site.erp.delete("Items", code)
    assert site.run(cleanup=True).status == "cleanup_suspended"


def reject_items(site, name, *codes):
    site.shop.reject = lambda _, article: f"{name} is not allowed" if article["name"] == name else None
    for code in codes:
        site.erp.update("Items", code, {"ItemName": name})
    assert counts(site.run())["clarification"] == len(codes)


def doubt_orders(site):
    """No answer came for either order. W1 is in the ERP, and W2 is not."""
    import_orders(site, order_step(find=False), name="Orders")
    for number in (1, 2):
        place(site, number)
        site.erp.faults.append(Fault(method="POST", match="Orders", status=502, after_commit=number == 1))
        site.run("orders")
    assert len(site.workspace.cases("orders")) == 2


def deactivated(site):
    return sum(not article["active"] for article in site.articles().values())
