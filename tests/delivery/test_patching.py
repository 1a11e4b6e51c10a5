"""Updates in the ERP keep other people's edits, and never multiply or overwrite rows."""

from decimal import Decimal

import pytest

from tests.delivery.orders import CUSTOMER, QUEUE, booked, buyers, import_orders, order_step, place
from tests.site import counts
from waybill.sandbox import Fault

THREE_LINES = [
    {"sku": "A00003", "quantity": 3},
    {"sku": "A00001", "quantity": 1},
    {"sku": "A00002", "quantity": 2},
]


@pytest.fixture
def customer(site):
    """Imported once; returns its code."""
    import_orders(site, CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]})
    place(site, 1, phone="1")
    site.run("orders")
    return buyers(site)[0]["CardCode"]


@pytest.fixture
def order(site):
    import_orders(site, order_step(update={"method": "PATCH"}))
    place(site, 1)
    site.run("orders")
    return site.erp.records("Orders")[0]["DocEntry"]


def lines(site):
    return [
        (line["LineNum"], line["ItemCode"], line["Quantity"])
        for line in site.erp.records("Orders")[0]["DocumentLines"]
    ]


def test_a_customer_imported_again_with_a_new_street_has_one_billing_address(site, customer):
    for street in ("New Road 2", "Third Road 3"):
        place(site, 1, street=street, phone="1")
        assert counts(site.run("orders")) == {"succeeded": 1}
        assert [
            address["Street"] for address in site.erp.record("BusinessPartners", customer)["BPAddresses"]
        ] == [street]
        assert [request.method for request in site.erp.writes] == ["PATCH"]


def test_a_second_order_with_a_new_street_changes_the_customer_that_it_finds(site):
    import_orders(site)
    place(site, 1), place(site, 2, street="New Road 2")
    assert counts(site.run("orders")) == {"succeeded": 2}
    assert [address["Street"] for buyer in buyers(site) for address in buyer["BPAddresses"]] == ["New Road 2"]


def test_an_emptied_field_is_cleared_and_their_edit_of_another_stays(site, customer):
    site.erp.update("BusinessPartners", customer, {"CardName": "Corrected by the clerk"})
    place(site, 1)
    assert counts(site.run("orders")) == {"succeeded": 1}
    (patch,) = site.erp.writes
    assert (patch.json(), "If-Match" in patch.headers) == ({"Phone1": None}, True)
    assert site.workspace.history(details=True)[0].exchanges[0].request == {"Phone1": None}


@pytest.mark.parametrize(("keep", "phone"), [("ours", "3"), ("theirs", "2")])
def test_a_field_changed_on_both_sides_is_a_conflict(site, customer, keep, phone):
    site.erp.update("BusinessPartners", customer, {"Phone1": "2"})
    place(site, 1, phone="3")
    report = site.run("orders")
    assert (report.status, site.erp.writes) == ("conflict", [])
    assert 'Phone1 was changed in the target to "2"' in report.problems[0].reason
    assert site.command("cases", "resolve", "orders", "W1", "--keep", keep).exit_code == 0
    place(site, 1, phone="3", company="Renamed")
    assert (counts(site.run("orders")), buyers(site)[0]["Phone1"], buyers(site)[0]["CardName"]) == (
        {"succeeded": 1},
        phone,
        "Renamed",
    )


def test_a_change_between_our_read_and_our_write_is_not_missed(site, customer):
    site.erp.faults.append(
        Fault(method="PATCH", call=lambda: site.erp.update("BusinessPartners", customer, {"Phone1": "2"}))
    )
    place(site, 1, phone="3")
    assert (counts(site.run("orders")), buyers(site)[0]["Phone1"]) == ({"conflict": 1}, "2")


def test_a_patch_that_never_arrived_is_not_taken_for_their_edit(site, customer):
    site.settings(erp={"retries": 0})
    site.erp.faults.append(Fault(method="PATCH", status=502))
    place(site, 1, phone="3")
    assert counts(site.run("orders")) == {"blocked": 1}
    assert (counts(site.run("orders")), buyers(site)[0]["Phone1"]) == ({"succeeded": 1}, "3")


def test_a_document_is_created_once_and_a_change_goes_to_review(site):
    import_orders(site, order_step())
    place(site, 1), place(site, 1, note="later")
    assert (counts(site.run("orders")), booked(site)) == ({"review": 1, "succeeded": 1}, {"W1": 1})


@pytest.mark.parametrize(
    "fault",
    [{}, {"status": 502, "after_commit": True}, {"drop": True}, {"status": 502, "commit_after": 0.001}],
)
def test_a_third_line_is_added_once_and_the_old_ones_stay(site, order, fault):
    site.erp.faults += [Fault(method="PATCH", **fault)] * bool(fault)
    place(site, 1, lines=THREE_LINES)
    assert counts(site.run("orders")) == {"succeeded": 1}
    assert lines(site) == [(0, "A00001", 1), (1, "A00002", 2), (2, "A00003", 3)]


def test_a_changed_quantity_goes_to_its_own_line(site, order):
    place(site, 1, lines=[{"sku": "A00002", "quantity": Decimal("2.5")}, {"sku": "A00001", "quantity": 1}])
    site.run("orders")
    assert lines(site) == [(0, "A00001", 1), (1, "A00002", Decimal("2.5"))]


def test_a_line_that_has_gone_goes_to_review(site, order):
    place(site, 1, lines=THREE_LINES[:2])
    assert (counts(site.run("orders")), len(lines(site))) == ({"review": 1}, 2)


def removing(site):
    step = order_step(update={"method": "PATCH"}, headers={"B1S-ReplaceCollectionsOnPatch": "true"})
    site.write("routes/orders.yaml", {"source": QUEUE, "target": "erp", "steps": [step]})


def test_a_step_that_replaces_collections_removes_our_line_and_keeps_theirs(site, order):
    (booked_order,) = site.erp.records("Orders")
    theirs = {"LineNum": 2, "ItemCode": "A00009", "Quantity": 9}
    site.erp.update(
        "Orders", booked_order["DocEntry"], {"DocumentLines": [*booked_order["DocumentLines"], theirs]}
    )
    removing(site)
    place(site, 1, lines=[{"sku": "A00002", "quantity": 2}])
    assert counts(site.run("orders")) == {"succeeded": 1}
    assert [line[1:] for line in lines(site)] == [("A00002", 2), ("A00009", 9)]


def test_a_line_that_somebody_has_edited_is_not_removed_without_a_decision(site, order):
    (booked_order,) = site.erp.records("Orders")
    first, second = booked_order["DocumentLines"]
    site.erp.update("Orders", booked_order["DocEntry"], {"DocumentLines": [first | {"Quantity": 7}, second]})
    removing(site)
    place(site, 1, lines=[{"sku": "A00002", "quantity": 2}])
    assert (counts(site.run("orders")), len(lines(site))) == ({"conflict": 1}, 2)


def test_a_misspelt_target_field_or_set_is_a_finding(site):
    site.workspace.fields()
    step = order_step()
    step["mappings"][4] = {
        "list": "DocumentLines",
        "from": "lines[*]",
        "mappings": [{"to": "Quantty", "from": "quantity"}],
    }
    import_orders(site, step, CUSTOMER | {"path": "BusinessPartner"})
    assert [finding.fix for finding in site.workspace.validate()] == [
        'did you mean "Quantity"?',
        'did you mean "BusinessPartners"?',
    ]


def test_a_field_that_the_erp_requires_is_technically_required(site):
    import_orders(site, {"id": "item", "path": "Items", "mappings": [{"to": "ItemCode", "from": "code"}]})
    place(site, 1), place(site, 2, code="O'Neil/2")
    report = site.run("orders")
    assert (report.problems[0].reason, len(site.erp.writes)) == (
        "ItemCode: a technically required value is missing",
        1,
    )
    assert site.workspace.history(key="W2")[0].target_key == "O'Neil/2"
