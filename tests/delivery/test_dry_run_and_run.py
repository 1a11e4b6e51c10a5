"""A dry run decides as the run does."""

import pytest

from tests.delivery.orders import CUSTOMER, import_orders, order_step
from tests.delivery.situations import SALES, sell
from tests.site import counts

BUYER = {"company": "Buyer 1", "email": "buyer1@example.com", "street": "Dock Road 1"}


def test_a_forced_update_with_no_fields_is_neither_announced_nor_sent(site):
    customer = CUSTOMER | {"mappings": [row | {"create_only": True} for row in CUSTOMER["mappings"]]}
    import_orders(site, customer, order_step({"from": "Steps.customer.CardCode"}), source=SALES)
    sell(site, "W1", **BUYER)
    site.run("orders")
    assert site.run("orders", force=True, dry_run=True).dry_run.differences == []
    assert (site.run("orders", force=True).needs_attention, site.erp.writes) == (False, [])


def test_a_dry_run_does_not_show_create_only_fields_as_cleared(site):
    import_orders(site, CUSTOMER, source=SALES)
    sell(site, "W1", **BUYER)
    site.run("orders")
    sell(site, "W1", **BUYER | {"company": "Renamed"})
    (difference,) = site.run("orders", dry_run=True).dry_run.differences
    site.run("orders")
    (patch,) = site.erp.writes
    assert {one.field: one.after for one in difference.fields} == patch.json() == {"CardName": "Renamed"}


@pytest.mark.parametrize(
    "step",
    [
        {"path": "Orders({{entry}})", "method": "PATCH", "mappings": [{"to": "Comments", "from": "number"}]},
        {"path": "Orders({{entry}})/Cancel", "method": "POST"},
    ],
)
def test_a_write_to_a_record_that_the_target_has_is_not_announced_as_a_create(site, step):
    order = next(one for one in site.erp.records("Orders") if one["DocumentStatus"] == "bost_Open")
    site.write("routes/orders.yaml", {"source": SALES, "target": "erp", "steps": [{"id": "order"} | step]})
    sell(site, "W1", entry=order["DocEntry"])
    announced = site.run("orders", dry_run=True).dry_run
    assert counts(site.run("orders")) == {"succeeded": 1}
    assert [one.method for one in announced.differences] == [one.method for one in site.erp.writes]
    assert (announced.created, announced.changed) == (0, 1)
