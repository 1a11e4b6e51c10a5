"""Routes and faults that the tests of delivery share."""

import os

import pytest

from tests.delivery.orders import import_orders, order_step
from tests.site import counts, when
from waybill.config import json_codec
from waybill.sandbox import Fault

slow = pytest.mark.skipif(
    not os.environ.get("WAYBILL_FULL_FAULT_TEST"), reason="set WAYBILL_FULL_FAULT_TEST=1"
)
QUICK = {"retries": 0, "settle": 0.05}
EVENT = [{"to": "event", "from": "EventType"}]
IN_SCOPE = {"on_exit": "deactivate", "filter": [when("ItemName", "not_starts_with", "OUT")]}
ONE_ITEM = {"filter": [when("ItemCode", "equals", "A00001")]}
SALES = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "number"}
NEW_ORDER = {"method": "POST", "match": "/Orders$"}
MAINTENANCE = "<!DOCTYPE html><html><body>We are down for maintenance</body></html>"


def connect(site, name, *, like, **changes):
    settings = json_codec.decode((site.folder / "waybill.yaml").read_text())
    settings["connections"][name] = settings["connections"][like] | changes
    site.write("waybill.yaml", settings)


def rename(site, code, name):
    site.erp.update("Items", code, {"ItemName": name})


def deactivated(site, collection="articles"):
    return sorted(key for key, one in site.shop.records(collection).items() if one["event"] == "Delete")


def sell(site, number, **changes):
    """An order in the shop's list, where `place` puts one on its queue."""
    sale = {"number": number, "lines": [{"sku": "A00001", "quantity": 1}]}
    site.shop.put("sales", number, sale | changes)


def open_cases(site, route_id=None):
    return {case.key: case.status for case in site.workspace.cases(route_id)}


def lose_the_answer(site, *, stored):
    """For the order W1, on a route without `find`. Returns the route."""
    site.settings(erp=QUICK)
    import_orders(site, order_step(find=False), source=SALES)
    sell(site, "W1")
    site.erp.faults.append(Fault(**NEW_ORDER, status=502, after_commit=stored))
    assert counts(site.run("orders")) == {"clarification": 1}
    return site.workspace.route("orders")
