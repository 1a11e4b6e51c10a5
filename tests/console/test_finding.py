"""A customer calls about an order, on the starter project."""

import duckdb
import pytest

from tests.starter.project import Starter
from waybill.sandbox import Sandbox, open_for_business


@pytest.fixture
def site(tmp_path):
    with Sandbox(items=12) as box:
        open_for_business(box)
        for order in box.shopware.records("order"):
            box.shopware.delete("order", order["id"])
        box.erp.clear("Orders")
        yield Starter(box, tmp_path / "sync", "shopware")


def test_an_order_is_found_by_what_the_caller_knows_or_the_page_says_why_it_was_not_sent(site, open_console):
    shop = site.shopware
    site.sync("items", "stock")
    sent = shop.place_order(email="juergen@example.com", address={"lastName": "Müller"})
    unpaid = shop.place_order(email="unpaid@example.com", payments=["open"], payment_method="prepayment")
    cancelled = shop.place_order(email="gone@example.com")
    shop.transition("order", cancelled["id"], "cancel")
    site.sync("orders")
    unread = shop.place_order(email="late@example.com")
    (booked,) = site.booked(sent["orderNumber"])
    clerk = open_console()
    clerk.follow_first_link()
    clerk.sees("1 record is not due yet")

    for text in [sent["orderNumber"], str(booked["DocNum"]), "JUERGEN@", sent["id"][:9].upper(), "mueller"]:
        clerk.search(text)
        clerk.sees("juergen@example.com", "In the target", f"No. {booked['DocNum']}")
    clerk.page.get_by_role("link", name="juergen@example.com").click()
    clerk.sees("POST Orders", "HTTP 201", str(booked["DocNum"]), sent["id"])
    assert clerk.page.title().startswith(sent["orderNumber"])

    clerk.search("a00001")
    clerk.page.get_by_role("link", name="A00001").first.click()
    clerk.sees("In other routes")

    for text, why in [
        (
            cancelled["orderNumber"],
            "outside the data filter of this route. stateMachineState.technicalName is",
        ),
        ("UNPAID@example", "not due yet"),
        ("late@example", "No run has read it yet"),
    ]:
        clerk.search(text)
        clerk.press("Ask the source systems")
        clerk.sees(why)
    clerk.press("Send it now")
    clerk.sees("1 succeeded")
    assert [len(site.booked(one["orderNumber"])) for one in (unread, unpaid, cancelled)] == [1, 0, 0]


def test_records_from_before_labels_get_theirs_at_the_next_run_without_being_sent(site):
    order = site.shopware.place_order(email="early@example.com")
    site.sync("items", "orders")
    for route in ("items", "orders"):  # as the migration leaves them
        with duckdb.connect(site.folder / f".waybill/routes/{route}.duckdb") as state:
            state.execute("UPDATE jobs SET label = NULL; DELETE FROM labelling; DELETE FROM document_numbers")
    number = str(site.booked(order["orderNumber"])[0]["DocNum"])
    name = next(one["ItemName"] for one in site.erp.records("Items") if one["ItemCode"] == "A00001")
    searches = ["early@example", number, f"A00001 {name.split()[0]}"]
    assert [site.workspace.history(search=text) for text in searches] == [[], [], []]
    assert site.sync("items", "orders", full=False) == []
    found = [site.workspace.history(search=text)[0].key for text in searches]
    assert found == [order["id"], order["id"], "A00001"]
