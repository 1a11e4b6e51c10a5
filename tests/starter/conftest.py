import pytest

from tests.starter.project import Starter
from waybill.sandbox import Sandbox, open_for_business


@pytest.fixture
def box():
    with Sandbox(items=12) as running:
        open_for_business(running)
        yield running


@pytest.fixture
def starter(box, tmp_path):
    return Starter(box, tmp_path / "sync", "shopware")


@pytest.fixture
def rest_starter(box, tmp_path):
    return Starter(box, tmp_path / "sync", "rest")
