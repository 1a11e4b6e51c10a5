"""What editors and buyers do to the starter's products, in a real Shopware."""

import pytest

from tests.live.shopware import price
from tests.site import counts
from tests.starter import test_recipes as recipes

box, project = recipes.box, recipes.project


@pytest.fixture
def shop(shopware):
    return shopware


def test_an_editors_prices_stay_and_an_adopted_products_tiers_are_a_review(project, shopware):
    code, (dollar,) = project.codes[0], shopware.search("currency", isoCode="USD")
    edited = [price(10)[0] | {"listPrice": price(50)[0]}, price(77)[0] | {"currencyId": dollar["id"]}]
    shopware.call("PATCH", f"product/{project.product(code)['id']}", {"price": edited})
    project.erp.update("Items", code, ItemPrices=[{"PriceList": 1, "Price": 20}])
    tier = {"ruleId": shopware.rule, "quantityStart": 1, "price": price(1)}
    own = {"name": "By hand", "taxId": shopware.tax, "stock": 1, "price": price(1), "prices": [tier]}
    known = shopware.add("product", productNumber=(adopted := project.erp.add_item("D")), **own)
    assert counts(project.run("items", full=True)) == {"succeeded": 1, "skipped": 2, "review": 1}
    prices = {one["currencyId"]: one for one in project.product(code)["price"]}
    dollars, (euros,) = prices.pop(dollar["id"]), prices.values()
    assert (euros["net"], euros["listPrice"]["net"], dollars["net"]) == (20, 50, 77)

    project.edit("routes/items.yaml", "other_rows: review", "other_rows: remove")
    project.sync("items")
    product = project.product(adopted, "prices")
    assert (product["id"], product["prices"], product["price"][0]["net"]) == (known, [], 10)
    assert project.command("reconcile", "items").exit_code == 0


def test_stock_limits_sales_and_is_right_after_a_cancellation(project, shopware):
    def stock_after_a_run(committed):
        rows = [{"WarehouseCode": "01", "InStock": 10, "Committed": committed}]
        project.box.erp.update("Items", code, {"ItemWarehouseInfoCollection": rows})
        project.sync("stock")
        return project.product(code)["stock"]

    code, sold_out, _ = project.codes
    assert (stock_after_a_run(0), project.product(sold_out)["available"]) == (10, False)
    order = shopware.place_order(project.erp.email("buyer"), {code: 4})
    assert [stock_after_a_run(committed) for committed in (0, 4, 0)] == [6, 6, 10]
    shopware.call("POST", f"_action/order/{order['id']}/state/cancel", {"sendMail": False})
    assert (project.product(code)["stock"], stock_after_a_run(0)) == (14, 10)
