"""The manual's recipe between the practice ERP and a real WooCommerce."""

from decimal import Decimal
from itertools import count
from secrets import token_hex

import httpx
import pytest

from tests.delivery.orders import booked
from tests.live.servers import MARK, named, require_mark
from tests.service.serving import serving
from tests.site import counts, wait_until, when
from tests.woocommerce import follow_recipe
from waybill.conformance import Conformance, Subject

HOOK_SECRET = token_hex(16)


class Shop:
    """Judges by the shop's own API, apart from Waybill."""

    def __init__(self, client, tag):
        self._client, self._tag, self.made = client, tag, []

    def call(self, method, path, body=None, **params):
        return self._client.request(method, path, json=body, params=params).raise_for_status().json()

    def make(self, path, body):
        record = self.call("POST", path, body)
        self.made.append(f"{path}/{record['id']}")
        return record

    def products(self):
        """Those of this test, by SKU."""
        found = {}
        for page in count(1):
            if not (
                some := self.call(
                    "GET", "products", search_sku=self._tag, per_page=100, page=page, orderby="id"
                )
            ):
                break
            for product in some:
                if product["sku"].startswith(self._tag):
                    assert found.setdefault(product["sku"], product) is product
        return found

    def tidy_up(self):
        for path in reversed(self.made):
            self.call("DELETE", path, force=True)
        ids = [product["id"] for product in self.products().values()]
        for start in range(0, len(ids), 100):
            self.call("POST", "products/batch", {"delete": ids[start : start + 100]})


@pytest.fixture
def server():
    return named("WOOCOMMERCE", "url", "key", "secret")


@pytest.fixture
def shop(server, site, tag):
    url = server["url"].rstrip("/")
    with httpx.Client(
        base_url=url, auth=(server["key"], server["secret"]), timeout=300, trust_env=False
    ) as client:
        shop = Shop(client, tag)
        marks = shop.call("GET", "products/tags", search=MARK)
        is_marked = any((mark["name"], mark["description"].rstrip("/")) == (MARK, url) for mark in marks)
        require_mark(is_marked, url, f"add a product tag named {MARK} with that address as its description")
        follow_recipe(site, url, server["key"], server["secret"], HOOK_SECRET)
        yield shop
        shop.tidy_up()


def add_item(site, code, price=10, **fields):
    site.erp.add("Items", {"ItemCode": code, "ItemPrices": [{"PriceList": 1, "Price": price}]} | fields)


def test_a_thousand_products_in_batches_with_three_bad_rows(site, shop, tag):
    barcode, codes = f"2{int(tag[2:], 16):012}", [f"{tag}-{number:04}" for number in range(1000)]
    shop.make("products", {"name": f"{tag} has the barcode", "global_unique_id": barcode})
    bad = [codes[0], codes[450], codes[999]]
    for number, code in enumerate(codes):
        add_item(
            site, code, number + 1, ItemName=f"Schraube Ø {number}", BarCode=barcode if code in bad else None
        )
    assert counts(site.run("products")) == {"succeeded": 997, "clarification": 3}
    assert {sku: (one["name"], Decimal(one["regular_price"])) for sku, one in shop.products().items()} == {
        code: (f"Schraube Ø {number}", number + 1) for number, code in enumerate(codes) if code not in bad
    }
    cases = site.workspace.cases()
    assert sorted(case.key for case in cases) == bad
    assert all("Invalid or duplicated GTIN" in case.reason for case in cases), cases[0].reason

    for code in bad:
        site.erp.update("Items", code, {"BarCode": None})
    site.erp.update("Items", codes[1], {"ItemName": "renamed"})
    site.erp.delete("Items", codes[2])
    report = site.run("products", cleanup=True)
    assert (counts(report), counts(report.cleanup)) == ({"succeeded": 4, "skipped": 995}, {"succeeded": 1})
    products = shop.products()
    assert (len(products), products[codes[1]]["name"], products[codes[2]]["status"]) == (
        1000,
        "renamed",
        "draft",
    )

    source = {"connection": "shop", "endpoint": f"products?search_sku={tag}&orderby=id", "key": "sku"}
    site.route("back", source=source, step={"mappings": [{"to": "sku", "from": "sku", "key": True}]})
    assert site.workspace.route("back").count() == 1000


def test_products_that_the_shop_has_are_adopted(site, shop, tag):
    known = shop.call("POST", "products", {"sku": f"{tag}-1", "name": "old", "regular_price": "5"})
    site.erp.add("Items", {"ItemCode": f"{tag}-1", "ItemName": "adopted", "ItemPrices": []})
    add_item(site, f"{tag}-2")
    finding = (
        "find: [{field: sku, op: equals, value: {from: ItemCode}}]\n    find_at: products?sku={{ItemCode}}"
    )
    recipe = (site.folder / "routes/products.yaml").read_text()
    site.write("routes/products.yaml", recipe.replace("bulk: {path: products/batch, wrap: create}", finding))
    assert counts(site.run("products")) == {"succeeded": 2}
    adopted = shop.products()[f"{tag}-1"]
    assert (adopted["id"], adopted["name"], adopted["regular_price"]) == (known["id"], "adopted", "")


def test_a_new_order_arrives_by_its_signed_hook(site, shop, tag):
    add_item(site, tag)
    product = shop.call("POST", "products", {"sku": tag, "name": tag, "regular_price": "10"})
    with serving(site) as served:
        site.command("resume", "orders")
        hook = {"name": tag, "topic": "order.created", "secret": HOOK_SECRET}
        shop.make("webhooks", hook | {"delivery_url": f"{served.url}/hooks/shop"})
        lines = [{"product_id": product["id"], "quantity": 3}]
        order = shop.make("orders", {"status": "processing", "line_items": lines})
        wait_until(lambda: booked(site)[order["number"]], 300)
    (document,) = (one for one in site.erp.records("Orders") if one["NumAtCard"] == order["number"])
    assert [(line["ItemCode"], line["Quantity"]) for line in document["DocumentLines"]] == [(tag, 3)]


class TestConformance(Conformance):
    @pytest.fixture(params=["single", "batch"])
    def subject(self, request, server, shop, tag):
        refused = [{"if": [when("text", "equals", "Refused")], "then": "nowhere"}, {"otherwise": "hidden"}]
        rows = [
            {"to": "sku", "from": "name"},
            {"to": "catalog_visibility", "transform": [{"cases": refused}]},
            # The shop rewrites a name or a description as HTML.
            {
                "list": "meta_data",
                "rows": [{"mappings": [{"to": "key", "value": "text"}, {"to": "value", "from": "text"}]}],
            },
        ]
        batches = {
            "bulk": {"path": "products/batch", "wrap": "create"},
            "update": {"key_to": "id", "bulk": {"path": "products/batch", "wrap": "update"}},
        }
        finding = {"find": [when("sku", "equals", {"from": "name"})], "find_at": "products?sku={{name}}"}
        auth = {"type": "basic", "username": server["key"], "password": server["secret"]}
        paging = {"type": "page", "size_param": "per_page", "size": 3}
        return Subject(
            {"type": "rest", "url": server["url"], "auth": auth, "paging": paging},
            {
                "endpoint": f"products?search_sku={tag}&orderby=id",
                "key": "id",
                "fetch_one": "products/{{key}}",
            },
            {"path": "products", "key": {"source": "response", "path": "$.id"}, "mappings": rows}
            | (batches if request.param == "batch" else finding),
            "sku",
            "meta_data[0].value",
            prefix=tag,
            refused_text="Refused",
            wrong_login={"auth": auth | {"password": "wrong"}},
            delete_query="?force=true",
        )
