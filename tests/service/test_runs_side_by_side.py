"""Runs of one service that meet at the same record of the target."""

from tests.delivery.orders import booked, order_step
from tests.service.serving import serving
from tests.service.test_service import start
from tests.site import wait_until
from waybill.sandbox import Fault
from waybill.tasks.running.request import RunRequest

SALES = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "id"}
LINES = [{"sku": "A00001", "quantity": 1}]


def idle(site):
    wait_until(lambda: not any(route.running for route in site.workspace.status().routes), 60)


def test_a_document_that_a_run_beside_has_just_created_is_not_adopted_for_another_record(site):
    site.erp.clear("Orders")
    for key, number in [("1", "W1"), ("2", "W1"), ("3", "W3")]:
        site.shop.put("sales", key, {"id": key, "number": number, "lines": LINES, "note": key})
    site.write("routes/orders.yaml", {"source": SALES, "target": "erp", "steps": [order_step()]})
    with serving(site):
        site.erp.faults.append(Fault(method="GET", match="W3", hang=4))
        site.erp.faults.append(slow := Fault(method="POST", match="Orders", hang=1.3))
        start(site, RunRequest("event", keys=("1", "3")), "orders")
        wait_until(lambda: slow.fired)
        start(site, RunRequest("event", keys=("2",)), "orders")
        idle(site)
        assert (booked(site), [case.key for case in site.workspace.cases()]) == ({"W1": 1, "W3": 1}, ["2"])
