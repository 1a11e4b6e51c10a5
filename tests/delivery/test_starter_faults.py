"""The Shopware starter, when the shop does not hold what it was sent."""

import re

import pytest

from tests.delivery.situations import MAINTENANCE, open_cases, rename
from tests.site import REPOSITORY, counts
from tests.starter.project import Starter
from waybill.sandbox import Fault, Sandbox, open_for_business


@pytest.fixture
def starter(tmp_path):
    with Sandbox(items=4) as box:
        open_for_business(box)
        starter = Starter(box, tmp_path / "sync", "shopware")
        for url in ("url: ${B1_URL}", "url: ${SHOPWARE_URL}"):
            starter.edit("waybill.yaml", url, f"{url}\n    retries: 0\n    settle: 0.05")
        yield starter


def test_no_product_and_no_order_is_lost_to_a_maintenance_page(starter):
    starter.shopware.faults.append(
        Fault(method="POST", match="/api/(product|_action/sync)", body=MAINTENANCE, times=None)
    )
    starter.erp.faults.append(Fault(method="POST", match="/Orders$", body=MAINTENANCE, times=None))
    assert [starter.run(route).jobs["succeeded"] for route in ("items", "orders")] == [0, 0]
    assert starter.in_shopware("product", productNumber="A00003") == []
    starter.shopware.faults.clear()
    starter.erp.faults.clear()
    starter.sync("items", "orders")
    *paid, _ = starter.in_shopware("order")
    assert [len(starter.booked(order["orderNumber"])) for order in paid] == [1, 1, 1]
    assert len(starter.in_shopware("product", productNumber="A00003")) == 1


def test_a_product_that_was_deleted_by_hand_can_be_created_again(starter):
    starter.sync("items")
    (product,) = starter.in_shopware("product", productNumber="A00003")
    starter.shopware.delete("product", product["id"])
    rename(starter, "A00003", "Renamed")
    starter.run(full=True)
    (case,) = starter.workspace.cases()
    assert (case.key, case.status) == ("A00003", "review")
    assert re.search("not.there", case.reason)

    assert counts(starter.workspace.route("items").resolve("A00003", how="not_there")) == {"succeeded": 1}
    (product,) = starter.in_shopware("product", productNumber="A00003")
    assert (product["name"], open_cases(starter)) == ("Renamed", {})
    assert len(starter.in_shopware("product_visibility", productId=product["id"])) == 1
    starter.sync("stock")


def test_a_create_that_only_ever_meets_a_page_has_a_case_with_its_words(starter):
    # That route creates by POST, which is not safe to repeat.
    starter.write("routes/items.yaml", (REPOSITORY / "tests/starter/earlier/routes/items.yaml").read_text())
    starter.shopware.faults.append(Fault(method="POST", match="/api/product", body=MAINTENANCE, times=None))
    starter.run("items")
    reasons = {case.key: case.reason for case in starter.workspace.cases()}
    assert "down for maintenance" in reasons["A00003"]


def test_stock_for_a_deleted_product_has_a_case_that_says_so(starter):
    starter.sync("items")
    (product,) = starter.in_shopware("product", productNumber="A00003")
    starter.shopware.delete("product", product["id"])
    starter.run("stock")
    (case,) = starter.workspace.cases()
    assert (case.key, case.status) == ("A00003", "clarification")
    assert case.reason.startswith("the target does not have it")
