"""The conformance suite, against a shop in memory. Install this package, then run pytest here."""

import json
from urllib.parse import unquote

import httpx
import pytest

from waybill.conformance import Conformance, Subject


def refusal(status, message):
    return httpx.Response(status, json={"error": {"message": message}})


class Shop:
    def __init__(self):
        self.articles = {}

    def __call__(self, request):
        if request.url.host != "shop.test":
            raise httpx.ConnectError("no such host")
        if request.headers["Authorization"] != "Bearer open-sesame":
            return refusal(401, "wrong access code")
        key = unquote(request.url.raw_path.decode().partition("/articles/")[2])
        if not key:
            return self.page(request.url)
        if request.method == "PUT":
            if len((article := json.loads(request.read()))["name"]) > 255:
                return refusal(422, "the name is too long")
            self.articles[key] = article
        if key not in self.articles:
            return refusal(404, "articles has no document of that key")
        return httpx.Response(
            200, json=self.articles.pop(key) if request.method == "DELETE" else self.articles[key]
        )

    def page(self, url):
        keys = sorted(key for key in self.articles if key > url.params.get("after", ""))[
            : int(url.params["limit"])
        ]
        following = str(url.copy_set_param("after", keys[-1])) if keys else None
        return httpx.Response(200, json={"items": [self.articles[key] for key in keys], "next": following})


class TestCornerShop(Conformance):
    @pytest.fixture
    def subject(self):
        return Subject(
            connection={
                "type": "corner_shop",
                "url": "https://shop.test/api",
                "access_code": "open-sesame",
                "page_size": 3,
            },
            source={"endpoint": "articles", "key": "sku", "fetch_one": "articles/{{key}}"},
            step={
                "path": "articles/{{key}}",
                "mappings": [{"to": "sku", "from": "name", "key": True}, {"to": "name", "from": "text"}],
            },
            name_field="sku",
            text_field="name",
            refused_text="x" * 300,
            unreachable={"url": "https://elsewhere.test/api"},
            wrong_login={"access_code": "wrong"},
            transport=httpx.MockTransport(Shop()),
        )
