"""What the source no longer has must not stay in the target while all is green."""

import pytest

from tests.delivery.orders import ADDRESS, CUSTOMER, booked, buyers, import_orders, order_step
from tests.delivery.test_patching import THREE_LINES, lines
from tests.reconcile.test_orders import starter  # noqa: F401
from tests.reconcile.using import found, reconcile
from tests.site import counts
from waybill.sandbox import Fault

FEED = {"connection": "shop", "endpoint": "feed", "records": "$.items", "key": "number"}
ORDER = {"number": "W1", "company": "Buyer", "email": "buyer1@example.com", "lines": THREE_LINES[1:]}


def sync(site, **changes):
    site.shop.put("feed", "W1", ORDER | changes)
    return counts(site.run("orders"))


def patching(site, step):
    site.settings(erp={"retries": 0, "settle": 0.01})
    import_orders(site, step, source=FEED)


def test_an_emptied_field_of_a_row_is_cleared_in_the_erp(site):
    def address():
        (row,) = buyers(site)[0]["BPAddresses"]
        return row["Street"] or None, row["ZipCode"] or None, row["City"]

    rows = [*ADDRESS, {"to": "ZipCode", "from": "zip"}, {"to": "City", "from": "city", "empty": "omit"}]
    addresses = {"list": "BPAddresses", "rows": [{"mappings": rows}]}
    patching(site, CUSTOMER | {"mappings": [*CUSTOMER["mappings"][:-1], addresses]})
    sync(site, street="Dock Road 1", zip="20457", city="Hamburg")
    sync(site, zip="20457")
    assert address() == (None, "20457", "Hamburg")
    site.shop.put("feed", "W1", ORDER)
    assert found(reconcile(site, "orders", repair=True), "repaired") == {"W1": "differs"}
    assert address() == (None, None, "Hamburg")


def test_an_emptied_field_of_a_row_is_cleared_in_shopware(starter):  # noqa: F811
    starter.sync("customers")
    first, second = starter.erp.record("BusinessPartners", "C10002")["BPAddresses"]
    starter.erp.update("BusinessPartners", "C10002", {"BPAddresses": [first, second | {"ZipCode": None}]})
    starter.sync("customers")
    (account,) = starter.in_shopware("customer", customerNumber="C10002")
    addresses = starter.in_shopware("customer_address", customerId=account["id"])
    assert {row["zipcode"] for row in addresses} == {first["ZipCode"], None}
    assert reconcile(starter, "customers").findings == []


def test_a_field_that_a_lost_write_has_filled_is_cleared_though_that_is_lost_too(site):
    patching(site, CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]})
    sync(site)
    site.erp.faults.append(Fault(method="PATCH", status=504, after_commit=True))
    sync(site, phone="1")
    site.erp.faults.append(Fault(method="PATCH", status=504))
    assert (sync(site), buyers(site)[0]["Phone1"]) == ({"blocked": 1}, "1")
    assert (sync(site), buyers(site)[0]["Phone1"]) == ({"succeeded": 1}, None)


@pytest.mark.parametrize(
    ("headers", "outcome", "left"),
    [({}, "review", 3), ({"B1S-ReplaceCollectionsOnPatch": "true"}, "succeeded", 2)],
)
def test_a_line_that_a_lost_write_has_added_is_ours_when_it_goes(site, headers, outcome, left):
    patching(site, order_step(update={"method": "PATCH"}, headers=headers))
    sync(site)
    site.erp.faults.append(Fault(method="PATCH", status=504, after_commit=True))
    sync(site, lines=THREE_LINES)
    assert (sync(site), len(lines(site))) == ({outcome: 1}, left)


def test_a_row_that_a_lost_write_has_added_is_removed_though_that_is_lost_too(starter):  # noqa: F811
    def streets_after(addresses, **fault):
        starter.erp.update("BusinessPartners", "C10002", {"BPAddresses": addresses})
        lost = Fault(match="_action/sync|/customer/", status=504, **fault)
        starter.shopware.faults[:] = [lost] if fault else []
        starter.run("customers", full=True)
        (account,) = starter.in_shopware("customer", customerNumber="C10002")
        return {row["street"] for row in starter.in_shopware("customer_address", customerId=account["id"])}

    starter.edit("waybill.yaml", "type: shopware", "type: shopware\n    retries: 0\n    settle: 0.01")
    usual = starter.erp.record("BusinessPartners", "C10002")["BPAddresses"]
    streets = streets_after(usual)
    more = [*usual, usual[1] | {"AddressName": "Depot", "Street": "Depot Road 1", "RowNum": 2}]
    assert streets_after(more, after_commit=True) == streets | {"Depot Road 1"}
    assert streets_after(usual, after_commit=False) == streets | {"Depot Road 1"}
    assert streets_after(usual) == streets


def test_an_update_whose_draft_was_refused_is_sent_again_and_creates_nothing(site):
    patching(site, order_step(find=False, update={"method": "PATCH"}))
    sync(site)
    answer = {"error": {"code": "-2028", "message": "No matching records found"}}
    site.erp.faults.append(Fault(method="PATCH", status=404, headers={"Location": "Drafts(7)"}, body=answer))
    assert sync(site, note="Later") == {"review": 1}
    site.workspace.route("orders").resolve("W1", how="not_there")
    assert (booked(site), site.erp.records("Orders")[0]["Comments"]) == ({"W1": 1}, "Later")


@pytest.mark.parametrize("keyed", [False, True])
def test_an_element_that_has_left_its_list_has_a_case_until_that_is_dismissed(site, keyed):
    def held():
        return sorted((row["sku"], row["count"]) for row in site.shop.records("rows").values())

    rows = [{"to": "sku", "from": "sku", "key": keyed}, {"to": "count", "from": "quantity"}]
    step = {"id": "row", "path": "rows", "for_each": "lines[*]", "mappings": rows}
    step["key"] = {"source": "response", "path": "$.id"}
    site.write("routes/orders.yaml", {"source": FEED, "target": "shop", "steps": [step]})
    sync(site)
    for count in (5, 6):
        assert sync(site, lines=[{"sku": "A00001", "quantity": count}]) == {"review": 1}
        assert held() == [("A00001", count), ("A00002", 2)]
    (key,) = [key for key, row in site.shop.records("rows").items() if row["sku"] == "A00002"]
    assert f'row "{key}"' in site.workspace.cases()[0].reason
    site.command("cases", "dismiss", "orders", "W1")
    for count in (7, 8):
        assert sync(site, lines=[{"sku": "A00001", "quantity": count}]) == {"succeeded": 1}


def test_an_order_that_is_cancelled_after_its_exit_was_dismissed_has_a_new_case(starter):  # noqa: F811
    def dismissed_after(entity, action):
        key = order["id" if entity == "order" else "primaryOrderTransactionId"]
        starter.shopware.transition(entity, key, action)
        starter.run("orders")
        reasons = [case.reason for case in starter.workspace.cases()]
        starter.command("cases", "dismiss", "orders", "--all")
        return reasons

    order = starter.shopware.place_order(payment_method="prepayment")
    starter.sync("orders")
    assert len(dismissed_after("order_transaction", "reopen")) == 1
    assert dismissed_after("order", "process") == []
    (reason,) = dismissed_after("order", "cancel")
    assert ('"cancelled"' in reason, starter.booked(order["orderNumber"])[0]["Cancelled"]) == (True, "tNO")
    assert dismissed_after("order_transaction", "cancel") == []
