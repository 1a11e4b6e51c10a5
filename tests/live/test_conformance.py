"""The conformance suite against the real systems. It offers no wrong login, which could lock a user out."""

import pytest

from tests.connectors import subjects
from tests.live.shopware import CURRENCY
from waybill.conformance import Conformance


class TestShopware(Conformance):
    @pytest.fixture(params=["single", "bulk"])
    def subject(self, request, shopware, tag):
        bulk = request.param == "bulk"
        return subjects.products(shopware.connection, shopware.tax, CURRENCY, bulk=bulk, prefix=tag)


class TestServiceLayer(Conformance):
    @pytest.fixture
    def subject(self, company, tag):
        return subjects.items(company.connection, prefix=tag)
