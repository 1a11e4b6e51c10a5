"""Checks the requests of real runs against Shopware's own description of its API."""

import hashlib
import json
import re
import subprocess
import tarfile

import pytest
from jsonschema import Draft202012Validator

from tests.shopware import routes
from tests.shopware.routes import BULK, FIND_PRODUCT, PRODUCT, PRODUCT_ID, TIERS, item, tiers
from tests.shopware.test_source import CHANGED, NESTED, PAID
from tests.site import REPOSITORY, when

PACKAGE = "@shopware/api-client@1.6.0"
ARCHIVE = REPOSITORY / "build" / "shopware-api-client-1.6.0.tgz"
SHA256 = "778701bf4f9a4f3713b7fe1346170a1fbf75e9139538dfd5622f54623ab1f4d7"
# The shop serves it, but the file leaves it out.
UNLISTED = {"/_info/entity-schema.json"}


@pytest.fixture(scope="module")
def api():
    if not ARCHIVE.exists():
        ARCHIVE.parent.mkdir(exist_ok=True)
        try:
            command = ["npm", "pack", PACKAGE, "--fetch-retries=0"]
            subprocess.run(command, cwd=ARCHIVE.parent, check=True, capture_output=True, timeout=60)
        except (OSError, subprocess.SubprocessError) as error:
            pytest.skip(f"npm cannot get {PACKAGE}: {error}")
    with tarfile.open(ARCHIVE) as archive:
        text = archive.extractfile("package/api-types/adminApiSchema.json").read()
    assert hashlib.sha256(text).hexdigest() == SHA256
    return Api(json.loads(text))


class Api:
    def __init__(self, description):
        self.paths, self.components = description["paths"], description["components"]
        for schema in self.components["schemas"].values():
            if "id" in schema.get("properties", {}):  # the shop drops an unknown field in silence
                schema["additionalProperties"] = False
        for name in ("Criteria", "EqualsFilter", "RangeFilter", "MultiNotFilter"):
            self.components["schemas"][name]["additionalProperties"] = False

    def problems(self, method, path, body, known_ids):
        operation = self.paths[self.template(path)][method.lower()]
        if body is None:
            return []
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        found = list(self._errors(schema, body, known_ids))
        for one in body if path == "/_action/sync" else ():
            name = one["entity"].title().replace("_", "")
            for row in one["payload"]:
                found += self._errors({"$ref": f"#/components/schemas/{name}"}, row, known_ids)
        return found

    def template(self, path):
        fitting = (one for one in self.paths if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", one), path))
        return path if path in self.paths else next(fitting)

    def _errors(self, schema, value, known_ids):
        """The file's `required` describes a stored record, so it is met by what the shop has or supplies."""
        for error in Draft202012Validator(schema | {"components": self.components}).iter_errors(value):
            if error.validator == "required" and isinstance(error.instance, dict):
                supplied = {"id", "productId"} if error.path else {"id"}
                if (
                    error.instance.get("id") in known_ids
                    or set(error.validator_value) - set(error.instance) <= supplied
                ):
                    continue
            yield f"{error.json_path}: {error.message}"


def test_every_kind_of_request_fits_shopwares_openapi_file(api, site, shop):
    checked = set()

    def check(route_id):
        known = {
            row["id"] for name in ("product", "product_price", "order_delivery") for row in shop.records(name)
        }
        (site.folder / "routes/items.yaml").replace(site.folder / f"routes/{route_id}.yaml")
        assert routes.run(site, route_id).status in ("succeeded", "skipped")
        for request in shop.requests:
            if (path := request.path.removeprefix("/api")) not in UNLISTED:
                assert api.problems(request.method, path, json.loads(request.body or "null"), known) == []
                checked.add(f"{request.method} {api.template(path)}")

    for route_id, code, key, step in [("bulk", "A1", [PRODUCT_ID], BULK), ("single", "A2", [], FIND_PRODUCT)]:
        for rows in (tiers(from_1=9, from_10=8), tiers(from_1=7, from_10=8), tiers(from_1=7)):
            routes.export(site, [item(code, tiers=rows)], [*key, *PRODUCT, TIERS], **step)
            check(route_id)
        site.shop.delete("products", code)

    routes.connect(site, page_size=2)
    numbers = [shop.place_order()["orderNumber"] for _ in range(3)]
    wanted = [PAID, when("amountTotal", "at_least", "0.5"), when("orderNumber", "starts_with", "1")]
    for _ in ("everything", "what has changed"):
        routes.copy(site, NESTED, filter=wanted, change_filter=[CHANGED])
        check("orders")
    routes.ship_deliveries(site, {numbers[0]: ["T1"]})
    check("deliveries")

    assert checked == {
        "POST /oauth/token",
        "GET /_info/version",
        "POST /search/product",
        "POST /search/order",
        "POST /search/order-delivery",
        "POST /_action/sync",
        "POST /product",
        "PATCH /product/{id}",
        "PATCH /order-delivery/{id}",
        "POST /_action/order_delivery/{orderDeliveryId}/state/{transition}",
    }


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (
            "/_action/sync",
            [{"entity": "product", "action": "upsert", "payload": [{"id": "a" * 32, "stok": 1}]}],
        ),
        ("/_action/sync", [{"entity": "product", "action": "upsert", "payload": [{"id": "b" * 32}]}]),
        ("/search/order", {"filter": [{"type": "equalsAny", "field": "id", "values": []}]}),
    ],
)
def test_the_check_notices_a_wrong_request(api, path, body):
    assert api.problems("POST", path, body, {"a" * 32})
