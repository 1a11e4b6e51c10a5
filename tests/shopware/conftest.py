import pytest

from tests.shopware.routes import connect


@pytest.fixture
def shop(box):
    return box.shopware


@pytest.fixture
def site(site):
    connect(site)
    return site
