"""Our three kinds pass the conformance suite against the practice systems."""

import socket

import pytest

from tests.connectors import subjects
from tests.site import when
from waybill.conformance import Conformance, Subject
from waybill.sandbox import Sandbox
from waybill.sandbox.shopware.seed import IDS


@pytest.fixture(scope="module")
def box():
    with Sandbox(items=3) as running:
        yield running


@pytest.fixture
def away():
    """A port of our own on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"url": f"http://127.0.0.1:{closed.getsockname()[1]}"}


class TestServiceLayer(Conformance):
    @pytest.fixture(params=["v1", "v2"])
    def subject(self, request, box, away):
        erp = box.erp
        erp.reject = lambda _, item: "no such name" if item["ItemName"] == "Refused" else None
        login = {"company": erp.company, "username": erp.username, "password": erp.password}
        before = erp.records("Items")
        yield subjects.items(
            {"type": "service_layer", "url": erp.url(request.param)} | login,
            refused_text="Refused",
            unreachable=away,
            wrong_login={"password": "wrong"},
        )
        assert erp.records("Items") == before


class TestShopware(Conformance):
    @pytest.fixture(params=["single", "bulk"])
    def subject(self, request, box, away):
        shop = box.shopware
        return subjects.products(
            {
                "type": "shopware",
                "url": shop.url,
                "client_id": shop.client_id,
                "client_secret": shop.client_secret,
            },
            IDS["tax"]["19"],
            IDS["currency"]["EUR"],
            bulk=request.param == "bulk",
            unreachable=away,
            wrong_login={"client_secret": "wrong"},
        )


class TestRest(Conformance):
    @pytest.fixture(params=["put", "post"])
    def subject(self, request, box, away):
        shop, puts = box.shop, request.param == "put"
        shop.paging, shop.page_size = "next_link", 3
        rows = [{"to": "sku", "from": "name", "key": puts}, {"to": "name", "from": "text"}]
        created = {
            "key": {"source": "response", "path": "$.id"},
            "find": [when("sku", "equals", {"from": "name"})],
        }
        yield Subject(
            {
                "type": "rest",
                "url": shop.url,
                "auth": {"type": "bearer", "token": shop.token},
                "paging": {"type": "next_link", "path": "$.next"},
            },
            {
                "endpoint": "articles",
                "records": "$.items",
                "key": "sku" if puts else "id",
                "fetch_one": "articles/{{key}}",
            },
            {"mappings": rows} | ({"path": "articles/{{key}}"} if puts else {"path": "articles"} | created),
            "sku",
            "name",
            refused_text="x" * 300,
            unreachable=away,
            wrong_login={"auth": {"type": "bearer", "token": "wrong"}},
        )
        assert shop.records("articles") == {}
