"""The blocks of docs/recipes.md. `tests/live` runs these tests against a real shop too."""

import re
from base64 import b64decode
from contextlib import closing
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.live.company import Company, practice_company
from tests.live.project import LiveStarter
from tests.live.shopware import PracticeShop
from tests.site import REPOSITORY, counts
from waybill.config.findings import Place
from waybill.config.yaml_file import parse_yaml
from waybill.sandbox import Sandbox
from waybill.sandbox.shopware.webhooks import LOOPBACK_HOSTS

BLOCKS = dict(
    re.findall(r"```yaml\n# (.*?)\n(.*?)```", (REPOSITORY / "docs/recipes.md").read_text(), re.DOTALL)
)
PIXEL = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


class Project(LiveStarter):
    """The starter with three items in the shop."""

    def __init__(self, folder, box, shop):
        self.box, self.shop = box, shop
        self.erp = Company(practice_company(box.erp), shop.tag)
        box.erp.delete("Items", "WAYBILL-TESTS")
        super().__init__(folder, self.erp, shop, shop.tag)
        self.codes = [self.erp.add_item(suffix) for suffix in "ABC"]
        self.sync("items")

    def follow(self, *routes, **placeholders):
        for route in routes:
            text = BLOCKS[f"routes/{route}.yaml"]
            for old, new in placeholders.items():
                text = text.replace(old, new)
            self.write(f"routes/{route}.yaml", text)

    def product(self, code, *associations):
        (found,) = self.shop.search("product", associations, productNumber=code)
        return found

    def is_settled(self, *routes):
        return (self.sync(*routes, full=True), self.workspace.validate()) == (0, [])


@pytest.fixture
def box():
    with Sandbox(items=0) as running:
        yield running


@pytest.fixture
def shop(box):
    practice = PracticeShop(box.shopware, "WT1")
    practice.open()
    with closing(practice.http):
        yield practice


@pytest.fixture
def project(tmp_path, box, shop):
    started = Project(tmp_path / "sync", box, shop)
    with closing(started.erp.http):
        yield started


def test_a_product_follows_its_item_group_and_keeps_an_editors_category(project, shop):
    def categories():
        return {one["name"] for one in project.product(code, "categories")["categories"]}

    code, root = project.codes[0], shop.add("category", name=shop.tag)
    ids = project.folder / "tables/shop_ids.yaml"
    project.table(
        "shop_ids", parse_yaml(ids.read_text(), Place("")).document["entries"] | {"root_category": root}
    )
    project.follow("categories", "item_categories")
    project.sync("categories", "item_categories")
    assert (categories(), len(shop.search("category", parentId=root))) == ({"Hand tools"}, 6)

    shop.call("PATCH", f"product/{project.product(code)['id']}", {"categories": [{"id": root}]})
    project.erp.update("Items", code, ItemsGroupCode=101)
    assert project.sync("item_categories") == 1
    assert categories() == {"Power tools", shop.tag}
    assert project.is_settled("categories", "item_categories")


def test_items_become_variants_of_their_model(project, shop):
    def sizes(code):
        return [one["name"] for one in project.product(code, "options")["options"]]

    model, small, large = project.codes
    group = shop.add("property-group", name=shop.tag)
    options = {size: shop.add("property-group-option", name=size, groupId=group) for size in ("S", "L", "XL")}
    project.table("sizes", options)
    project.erp.update("Items", small, U_Model=model, U_Size="S")
    project.erp.update("Items", large, U_Model=model, U_Size="L")
    project.follow("variants")
    assert project.sync("variants") == 2
    project.erp.update("Items", large, U_Size="XL", ItemName="Renamed")
    project.sync("items", "variants")

    main = project.product(model, "children", "configuratorSettings")
    assert {child["productNumber"] for child in main["children"]} == {small, large}
    assert {one["optionId"] for one in main["configuratorSettings"]} == {options["S"], options["XL"]}
    assert (sizes(small), sizes(large), project.product(large)["name"]) == (["S"], ["XL"], "Renamed")
    assert project.is_settled("items", "variants")

    project.erp.update("Items", small, U_Size="XL")
    assert counts(project.run("variants")) == {"skipped": 1, "clarification": 1}


@pytest.fixture
def pictures(tmp_path, shop):
    if shop.http.base_url.host not in LOOPBACK_HOSTS:
        pytest.skip("only a shop on this machine can fetch the pictures")
    (folder := tmp_path / "pictures").mkdir()
    for name in ("M8 #2.1.PNG", "other.png"):
        (folder / name).write_bytes(PIXEL)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_an_items_picture_becomes_the_cover(project, shop, pictures):
    code = project.codes[0]
    project.follow("images", **{"https://pictures.example.com/": pictures})
    for name in ("M8 #2.1.PNG", "other.png"):
        project.erp.update("Items", code, Picture=name)
        assert project.sync("images") == 1
        product = project.product(code, "media")
        (row,), (media,) = product["media"], shop.search("media", title=code)
        assert (product["coverId"], row["mediaId"], media["fileExtension"]) == (row["id"], media["id"], "png")
    assert project.is_settled("images")


def test_the_foreign_name_is_the_name_in_the_second_language(project, shop):
    def names():
        path = f"product/{project.product(code)['id']}"
        return [shop.call("GET", path, **headers)["data"]["translated"]["name"] for headers in ({}, german)]

    code, german = project.codes[0], {"sw-language-id": shop.search("language", name="Deutsch")[0]["id"]}
    project.follow("foreign_names", THE_LANGUAGE_ID=german["sw-language-id"])
    project.erp.update("Items", code, ForeignName="Prüfartikel")
    project.sync("foreign_names")
    assert names() == ["Test item A", "Prüfartikel"]
    project.erp.update("Items", code, ForeignName=None)
    assert project.sync("foreign_names") == 1
    assert names() == ["Test item A", "Test item A"]
    assert project.is_settled("foreign_names")


def test_a_special_price_holds_for_its_customer_while_it_is_valid(project, shop):
    def prices(code):
        rows = project.product(code, "prices")["prices"]
        return [(row["ruleId"], row["price"][0]["net"], row["price"][0]["gross"]) for row in rows]

    partner, (first, second, _) = project.erp.add_customer("C")["CardCode"], project.codes
    for code in (first, second):
        project.box.erp.add("SpecialPrices", {"ItemCode": code, "CardCode": partner, "Price": 8})
    project.follow("price_rules", "customer_prices")
    assert project.sync("price_rules", "customer_prices") == 3
    (rule,) = shop.search("rule", ["conditions"], name=f"{partner}: special prices")
    assert [one["value"] for one in rule["conditions"]] == [{"operator": "=", "numbers": [partner]}]
    assert prices(first) == prices(second) == [(rule["id"], 8, Decimal("9.52"))]

    project.box.erp.update("SpecialPrices", (first, partner), {"ValidTo": "2020-12-31"})
    project.erp.update("Items", second, ItemName="Renamed")
    project.sync("items", "customer_prices", full=True, cleanup=True)
    assert (len(prices(first)), len(prices(second))) == (0, 1)
    project.box.erp.update("SpecialPrices", (first, partner), {"ValidTo": None, "Price": 7})
    project.sync("customer_prices")
    assert prices(first) == [(rule["id"], 7, Decimal("8.33"))]
    assert project.is_settled("price_rules", "customer_prices")


def test_an_item_in_boxes_is_sold_by_the_piece(project, shop):
    code, text = project.codes[0], (project.folder / "routes/items.yaml").read_text()
    project.erp.update("Items", code, SalesItemsPerUnit=12, SalesUnitWeight=6, SalesWeightUnit=3)
    rule = text[text.index("      - if: [{field: SalesItemsPerUnit") : text.index("\n    mappings:\n")]
    rows = re.sub("(?m)^-", "      -", BLOCKS["rows for routes/items.yaml"])
    project.edit("routes/items.yaml", f"{rule}\n    mappings:\n", f"    mappings:\n{rows}")
    weight = '{multiply: {from: "Enrichments.WeightUnit'
    project.edit("routes/items.yaml", weight, f"{{divide: {{from: SalesItemsPerUnit}}}}, {weight}")
    quantity = "          - {to: Quantity, from: charge.quantity}\n"
    project.edit("routes/orders.yaml", quantity, quantity + "          - {to: UseBaseUnits, value: tYES}\n")
    project.sync("items")
    sold = project.product(code)
    assert (sold["minPurchase"], sold["purchaseSteps"], sold["weight"]) == (12, 12, Decimal("0.5"))
    assert (sold["price"][0]["net"], project.workspace.validate()) == (10, [])
