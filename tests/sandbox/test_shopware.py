from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.sandbox.clients import client, exact
from waybill.sandbox import Fault

EURO = "b7d2554b0ce847cd82f3ac9bd1c0dfca"
ENGLISH = "2fbb5fe2e29a4d70aa5854ce7ce3e20b"


@pytest.fixture
def sw(box):
    return box.shopware


@pytest.fixture
def api(sw):
    with client(sw.url + "/api", headers={"Accept": "application/json"}, timeout=30) as http:
        http.headers["Authorization"] = "Bearer " + ask_token(http, sw).json()["access_token"]
        yield http


@pytest.fixture
def make(sw):
    """Payloads that use the shop's base data."""

    def product(number, **changes):
        values = {"productNumber": f"P{number}", "name": f"Saw {number}", "stock": 10, "price": price(10)}
        return {"id": key(number), "taxId": sw.ids["tax"]["19"], **values, **changes}

    def tier(start, net, **changes):
        return {"ruleId": sw.ids["rule"]["always"], "quantityStart": start, "price": price(net), **changes}

    return SimpleNamespace(product=product, tier=tier)


def ask_token(http, sw, **wrong):
    grant = {"grant_type": "client_credentials", "client_id": sw.client_id, "client_secret": sw.client_secret}
    return http.post("oauth/token", json=grant | wrong)


def key(number):
    return f"{number:032x}"


def price(net, **changes):
    return [{"currencyId": EURO, "net": net, "gross": round(net * 1.19, 2), "linked": False, **changes}]


def sync(api, entity, rows, action="upsert"):
    return api.post("_action/sync", json={"op": {"entity": entity, "action": action, "payload": rows}})


def search(api, entity, **criteria):
    response = api.post(f"search/{entity}", json={name.replace("_", "-"): v for name, v in criteria.items()})
    assert response.status_code == 200, response.text
    return exact(response)


def where(kind, field, value):
    return {"type": kind, "field": field, "parameters" if kind == "range" else "value": value}


def column(rows, name):
    return [row[name] for row in rows]


def refusal(response):
    return response.status_code, response.json()["errors"][0]["code"]


def pointers(response):
    assert response.status_code == 400, response.text
    return [error["source"]["pointer"] for error in response.json()["errors"]]


class TestAccess:
    def test_tokens_expire_and_are_renewed(self, sw, api):
        assert api.get("_info/version").json() == {"version": "6.7.10.1"}
        sw.expire_tokens()
        assert api.get("tax").json()["errors"][0]["status"] == "401"
        grant = ask_token(api, sw).json()
        assert (grant["expires_in"], "refresh_token" in grant, sw.logins) == (600, False, 2)
        assert api.get("tax", headers={"Authorization": f"Bearer {grant['access_token']}"}).status_code == 200

    def test_ten_failures_throttle_even_the_right_secret(self, sw, api):
        assert {ask_token(api, sw, client_secret="wrong").status_code for _ in range(10)} == {401}
        throttled = ask_token(api, sw)
        assert refusal(throttled) == (429, "FRAMEWORK__AUTH_THROTTLED")
        assert "Retry-After" not in throttled.headers
        sw.throttle_seconds = 0
        assert ask_token(api, sw).status_code == 200

    def test_media_types(self, sw, api, make):
        sw.upsert("product", make.product(1))
        body = api.post(
            "search/product", json={"associations": {"tax": {}}}, headers={"Accept": "*/*"}
        ).json()
        assert body["data"][0]["attributes"]["productNumber"] == "P1"
        assert body["data"][0]["relationships"]["tax"]["data"] == {"type": "tax", "id": sw.ids["tax"]["19"]}
        assert body["included"][0]["attributes"]["taxRate"] == 19
        assert api.get("tax", headers={"Accept": "text/html"}).status_code == 415
        assert api.post("search/tax", content="{}", headers={"Content-Type": "text/plain"}).status_code == 415

    def test_urls_use_dashes(self, api):
        assert (api.get("order-delivery").status_code, api.get("order_delivery").status_code) == (200, 404)

    def test_a_missing_privilege(self, sw, api, make):
        sw.missing_privileges.add("product_price:create")
        response = api.post("product", json=make.product(1, prices=[make.tier(1, 9)]))
        assert refusal(response) == (403, "FRAMEWORK__MISSING_PRIVILEGE_ERROR")
        assert sw.records("product") == []

    def test_faults_and_the_log_of_writes(self, sw, api, make):
        sw.faults.append(Fault(match="sync", status=500, after_commit=True))
        assert refusal(sync(api, "product", [make.product(1)])) == (500, "0")
        assert search(api, "product")["total"] == 1
        assert [write.path for write in sw.writes] == ["/api/_action/sync"]

    def test_the_entity_schema(self, api):
        schema = api.get("_info/entity-schema.json").json()
        product = schema["product"]["properties"]
        assert (product["stock"]["type"], product["stock"]["flags"]["required"]) == ("int", True)
        assert product["name"]["flags"]["translatable"] and product["id"]["flags"]["primary_key"]
        assert product["availableStock"]["flags"]["write_protected"] == [["system"]]
        assert (product["price"]["type"], product["price"]["properties"]) == ("json_object", [])
        assert (product["prices"]["relation"], product["prices"]["entity"]) == (
            "one_to_many",
            "product_price",
        )
        for entity in schema.values():
            for field in entity["properties"].values():
                if field["type"] == "association":
                    assert field["localField"] in entity["properties"]
                    assert field["referenceField"] in schema[field["entity"]]["properties"]


class TestSingleWrites:
    def test_create_change_read_and_delete(self, sw, api, make):
        created = api.post("product", json=make.product(1, nmae="dropped", customFields={"a": 1}))
        assert (created.status_code, created.content) == (204, b"")
        assert created.headers["Location"] == f"{sw.url}/api/product/{key(1)}"
        sw.clock = lambda: datetime(2026, 3, 1, 12, tzinfo=UTC)
        changes = {"name": "<b>Saw</b> 2 < 3", "description": "<p>Sharp</p>", "ean": " ", "stock": 4}
        api.patch(f"product/{key(1)}", json=changes | {"customFields": {"b": 2}})
        product = exact(api.get(f"product/{key(1)}"))["data"]
        assert [product[name] for name in changes] == ["Saw 2 < 3", "<p>Sharp</p>", None, 4]
        assert (product["customFields"], product["availableStock"]) == ({"a": 1, "b": 2}, 4)
        assert (product["updatedAt"], product["prices"]) == ("2026-03-01T12:00:00.000+00:00", None)
        assert product["price"][0]["gross"] == Decimal("11.9") and "nmae" not in product
        assert [api.delete(f"product/{key(1)}").status_code for _ in range(2)] == [204, 404]

    def test_a_response_on_request_has_no_location(self, api):
        response = api.post("product-manufacturer?_response", json={"name": "Example Tools"})
        assert (response.status_code, "Location" in response.headers) == (200, False)
        assert response.json()["data"]["translated"]["name"] == "Example Tools"

    def test_neither_post_nor_patch_is_an_upsert(self, api, make):
        api.post("product", json=make.product(1))
        for response in api.post("product", json=make.product(1)), api.patch(f"product/{key(2)}", json={}):
            assert refusal(response) == (400, "FRAMEWORK__WRITE_TYPE_INTEND_ERROR")
        assert api.post("product", json=[make.product(3)]).status_code == 400
        same_number = api.post("product", json=make.product(2, productNumber="p1"))
        assert refusal(same_number) == (400, "CONTENT__DUPLICATE_PRODUCT_NUMBER")

    def test_invalid_values_are_pointed_at(self, sw, api, make):
        for changes, pointer in [
            ({"stock": 5.0}, "/0/stock"),
            ({"stock": "5"}, "/0/stock"),
            ({"stock": True}, "/0/stock"),
            ({"id": "A" * 32}, "/0/id"),
            ({"name": ""}, f"/0/translations/{ENGLISH}/name"),
            ({"productNumber": "x" * 65}, "/0/productNumber"),
            ({"availableStock": 1}, "/0/availableStock"),
            ({"price": price(1, linked=None)}, "/0/price/0/linked"),
            ({"price": price(1, listPrice={"net": 2, "linked": True})}, "/0/price/0/listPrice/gross"),
            ({"price": price(1, currencyId=sw.ids["currency"]["CHF"])}, "/0/price"),
            ({"prices": [make.tier(1, 9), make.tier(None, 8)]}, "/0/prices/1/quantityStart"),
            ({"prices": ["cheap"]}, "/0/prices/0"),
        ]:
            assert pointers(api.post("product", json=make.product(1, **changes))) == [pointer]
        assert sw.records("product") == []

    def test_nested_rows_stay_and_multiply_without_ids(self, sw, api, make):
        tiers = [make.tier(start, 9, id=key(start)) for start in (1, 10, 100)]
        api.post("product", json=make.product(1, prices=tiers))
        api.patch(f"product/{key(1)}", json={"prices": [make.tier(10, 7, id=key(10))]})
        assert [row["price"][0]["net"] for row in sw.records("product_price")] == [9, 7, 9]
        added = api.post(f"product/{key(1)}/prices", json=make.tier(10, 7))
        assert added.headers["Location"].endswith(f"/product-price/{key(1)}")
        assert api.get(f"product/{key(1)}/prices").json()["total"] == 4

    def test_deleting_cascades_or_is_restricted(self, sw, api, make):
        sw.upsert("product", make.product(1, prices=[make.tier(1, 9)]))
        assert refusal(api.delete(f"tax/{sw.ids['tax']['19']}")) == (409, "FRAMEWORK__DELETE_RESTRICTED")
        assert len(sw.records("tax")) == 2
        api.delete(f"product/{key(1)}")
        assert sw.records("product_price") == []

    def test_a_customer_with_a_nested_default_address(self, sw, api):
        person = {"firstName": "Test", "lastName": "Buyer"}
        address = {"id": key(2), "street": "Way 1", "city": "Town", "countryId": sw.ids["country"]["AT"]}
        customer = {
            "id": key(1),
            "customerNumber": "C1",
            "email": "c1@example.com",
            "groupId": sw.ids["customer_group"]["trade"],
            "salesChannelId": sw.ids["sales_channel"]["storefront"],
            "languageId": ENGLISH,
            "defaultBillingAddress": address | person,
        } | person
        assert pointers(api.post("customer", json=customer)) == ["/0/defaultShippingAddressId"]
        assert api.post("customer", json=customer | {"defaultShippingAddressId": key(2)}).status_code == 204
        assert sw.record("customer", key(1))["defaultBillingAddressId"] == key(2)
        assert sw.record("customer_address", key(2))["customerId"] == key(1)

    def test_languages_and_variants(self, sw, api, make):
        german, url = {"sw-language-id": sw.ids["language"]["de"]}, f"product/{key(1)}"
        api.post("product", json=make.product(1))
        untranslated = api.get(url, headers=german).json()["data"]
        assert (untranslated["name"], untranslated["translated"]["name"]) == (None, "Saw 1")
        api.patch(url, json={"name": "Säge"}, headers=german)
        assert [api.get(url, headers=each).json()["data"]["name"] for each in (german, {})] == [
            "Säge",
            "Saw 1",
        ]
        api.post("product", json={"id": key(2), "parentId": key(1), "productNumber": "P1.1", "stock": 1})
        variant = [api.get(f"product/{key(2)}", headers=each) for each in ({}, {"sw-inheritance": "1"})]
        assert [each.json()["data"]["translated"]["name"] for each in variant] == [None, "Saw 1"]


class TestSync:
    def test_upsert_and_delete(self, sw, api, make):
        written = sync(api, "product", [make.product(1, prices=[make.tier(1, 9, id=key(7))])]).json()
        assert (written["data"]["product"], written["data"]["product_price"]) == ([key(1)], [key(7)])
        assert (written["deleted"], written["notFound"]) == ([], [])
        deleted = sync(api, "product_price", [{"id": key(7)}, {"id": key(8)}], "delete").json()
        assert deleted["deleted"] == {"product_price": [key(7)]}
        assert deleted["notFound"] == {"product_price": [key(8)]}
        by_criteria = {"entity": "product", "action": "delete", "criteria": [where("prefix", "name", "saw")]}
        assert api.post("_action/sync", json=[by_criteria]).json()["deleted"]["product"] == [key(1)]

    def test_invalid_rows_fail_all_and_are_pointed_at(self, sw, api, make):
        sw.reject = lambda entity, row: "Not this one." if row.get("productNumber") == "P4" else None
        rows = [make.product(1), make.product(2, stock=1.5), {"id": key(3), "stock": 1}, make.product(4)]
        found = pointers(sync(api, "product", rows))
        assert (found[0], found[-1], len(found)) == ("/op/1/stock", "/op/3", 6)
        assert "/op/2/productNumber" in found and sw.records("product") == []

    def test_database_errors_have_no_pointer_and_undo_everything(self, sw, api, make):
        visibility = {"salesChannelId": sw.ids["sales_channel"]["storefront"], "visibility": 30}
        sync(api, "product", [make.product(1, visibilities=[visibility])])
        before = sw.records("product")
        for bad in [
            make.product(3, stock=10**12),
            make.product(3, releaseDate="soon"),
            make.product(3, taxId=key(9)),
            {"id": key(1), "visibilities": [visibility]},
        ]:
            response = sync(api, "product", [{"id": key(1), "stock": 99}, make.product(2), bad])
            assert (response.status_code, "source" in response.json()["errors"][0]) == (500, False)
            assert sw.records("product") == before
        assert sync(api, "product", [make.product(2)]).status_code == 200

    def test_malformed_operations(self, api):
        for entity, rows, action in (
            ("order-delivery", [{}], "upsert"),
            ("tax", [], "upsert"),
            ("tax", [{}], "x"),
        ):
            assert refusal(sync(api, entity, rows, action)) == (400, "FRAMEWORK__INVALID_SYNC_OPERATION")

    def test_a_whole_catalogue(self, sw, api, make):
        tiers = [make.tier(start, 9) for start in (1, 10, 100)]
        assert sync(api, "product", [make.product(n, prices=tiers) for n in range(1200)]).status_code == 200
        pages = [search(api, "product", limit=500, page=n, associations={"prices": {}}) for n in (1, 2, 3)]
        assert column(pages, "total") == [500, 500, 200]
        assert sum(len(row["prices"]) for page in pages for row in page["data"]) == 3600
        assert column(search(api, "product", page=2)["data"], "id") == column(pages[0]["data"], "id")
        assert search(api, "product", limit=1, total_count_mode=1)["total"] == 1200
        assert search(api, "product", limit=10, total_count_mode="next-pages")["total"] == 61


class TestSearch:
    @pytest.fixture(autouse=True)
    def catalogue(self, sw, make):
        sw.clock = lambda: datetime(2026, 3, 10, 12, tzinfo=UTC)
        for product in [
            make.product(1, stock=1, ean="40", customSearchKeywords=["a", "b"], releaseDate="2026-03-09"),
            make.product(2, stock=2, active=False, customSearchKeywords=["a"], releaseDate="2026-03-01"),
            make.product(10, customFields={"erp": "X"}, releaseDate="2026-03-12T10:00:00+02:00"),
        ]:
            sw.upsert("product", product)
        sw.clock = lambda: datetime(2026, 3, 10, 13, tzinfo=UTC)
        sw.upsert("product", {"id": key(2), "prices": [make.tier(1, 9, quantityEnd=9), make.tier(10, 8)]})

    def test_filters(self, api):
        low, off = where("range", "stock", {"lt": 10}), where("equals", "active", False)
        bulk, capped = where("equals", "prices.quantityStart", 10), where("equals", "prices.quantityEnd", 9)
        for query, numbers in [
            (where("equals", "productNumber", "p1"), [1]),
            (where("equals", "ean", None), [2, 10]),
            (where("equals", "product.customFields.erp", "X"), [10]),
            (where("equalsAny", "stock", [1, "10"]), [1, 10]),
            (where("equalsAny", "productNumber", "P1|P2"), [1, 2]),
            (where("equalsAll", "customSearchKeywords", ["a", "b"]), [1]),
            (where("contains", "name", "W 1"), [1, 10]),
            (where("suffix", "name", "0"), [10]),
            (where("range", "updatedAt", {"gte": "2026-03-10 13:00:00.000"}), [2]),
            (where("range", "releaseDate", {"gte": "2026-03-12 08:00:00", "lte": "2026-03-12 08:00"}), [10]),
            (where("range", "releaseDate", {"gte": "2026-03-12T10:00:00+02:00"}), []),
            (where("since", "releaseDate", "P7D") | {"parameters": {"operator": "lt"}}, [1]),
            (where("until", "releaseDate", "P2D") | {"parameters": {"operator": "eq"}}, [10]),
            (where("equals", "prices.rule.priority", 100), [2]),
            (where("equals", "prices.id", None), [1, 10]),
            ({"type": "multi", "operator": "OR", "queries": [low, off]}, [1, 2]),
            ({"type": "not", "queries": [low, off]}, [1, 10]),
            ({"type": "nor", "queries": [low, off]}, [10]),
            ({"type": "and", "queries": [bulk, capped]}, []),
        ]:
            found = api.post("search-ids/product", json={"filter": [query]}).json()
            assert found == {"total": len(numbers), "data": [key(number) for number in numbers]}, query

    def test_refusals(self, api):
        for criteria, code in [
            ({"limit": 501}, "FRAMEWORK__QUERY_LIMIT_EXCEEDED"),
            ({"page": 0}, "FRAMEWORK__INVALID_PAGE_QUERY"),
            ({"filter": [where("equals", "ean", "")]}, "FRAMEWORK__INVALID_FILTER_QUERY"),
            ({"filter": [where("equalsAny", "ean", [])]}, "FRAMEWORK__INVALID_FILTER_QUERY"),
            ({"filter": [where("like", "ean", "4")]}, "FRAMEWORK__INVALID_FILTER_QUERY"),
            ({"filter": [where("equals", "id", "P1")]}, "FRAMEWORK__INVALID_UUID"),
            ({"filter": [where("equals", "tax.rate", 7)]}, "FRAMEWORK__UNMAPPED_FIELD"),
            ({"associations": {"prices": {"associations": {"x": {}}}}}, "FRAMEWORK__ASSOCIATION_NOT_FOUND"),
            ({"sort": [{"order": "desc"}]}, "0"),
        ]:
            assert refusal(api.post("search/product", json=criteria)) == (400, code)

    def test_sorting(self, api):
        for sorting, numbers in [
            ({"order": "DESC"}, ["P2", "P10", "P1"]),
            ({"order": "descending"}, ["P1", "P10", "P2"]),
            ({"naturalSorting": True}, ["P1", "P2", "P10"]),
        ]:
            found = search(api, "product", sort=[{"field": "productNumber", **sorting}])
            assert column(found["data"], "productNumber") == numbers

    def test_nested_criteria_and_includes(self, api):
        prices = {
            "sort": [{"field": "quantityStart", "order": "desc"}],
            "limit": 1,
            "associations": {"rule": {}},
        }
        includes = {"product": ["prices"], "product_price": ["quantityStart", "rule"], "rule": ["priority"]}
        found = search(api, "product", ids=[key(2)], associations={"prices": prices}, includes=includes)
        tier = {
            "quantityStart": 10,
            "rule": {"priority": 100, "apiAlias": "rule"},
            "apiAlias": "product_price",
        }
        assert found == {"total": 1, "data": [{"prices": [tier], "apiAlias": "product"}], "aggregations": []}

    def test_aggregations_see_the_term_but_not_the_post_filter(self, api):
        total = {"name": "all", "type": "sum", "field": "stock"}
        found = search(api, "product", term="saw 1", post_filter={"stock": 1}, aggregations=[total])
        assert (found["total"], found["aggregations"]["all"]["sum"]) == (1, 11)
