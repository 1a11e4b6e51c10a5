"""Tests against real servers, which `make test-live` runs. They touch only records that they have made."""

from contextlib import closing
from secrets import token_hex

import pytest

from tests.live.company import Company
from tests.live.servers import named
from tests.live.shopware import Shop


@pytest.fixture
def tag():
    """Part of the name of each record that a test makes, and of no other."""
    return f"WT{token_hex(3).upper()}"


@pytest.fixture
def shopware(tag):
    shop = Shop(named("SHOPWARE", "url", "client_id", "client_secret"), tag)
    with closing(shop.http):
        try:
            shop.open()
            yield shop
        finally:
            shop.clean_up()


@pytest.fixture(scope="session")
def logged_in_company():
    """One login for all tests, so that a wrong password cannot lock the user out."""
    erp = Company(named("B1", "url", "company", "username", "password"), None)
    with closing(erp.http):
        yield erp
        erp.call("POST", "Logout")


@pytest.fixture
def company(logged_in_company, tag):
    logged_in_company.tag = tag
    yield logged_in_company
    logged_in_company.clean_up()
