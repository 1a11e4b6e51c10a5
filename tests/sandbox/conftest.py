import pytest

from tests.sandbox.clients import client, log_in


@pytest.fixture
def v1(box):
    with client(box.erp.url("v1")) as http:
        log_in(http, box.erp).raise_for_status()
        yield http


@pytest.fixture
def v2(box):
    with client(box.erp.url("v2")) as http:
        log_in(http, box.erp).raise_for_status()
        yield http


@pytest.fixture
def shop(box):
    with client(box.shop.url, headers={"Authorization": f"Bearer {box.shop.token}"}) as http:
        yield http
