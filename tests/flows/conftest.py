import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.flows.prefect_api import PrefectApi
from waybill.flows.server import prefect_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with prefect_server(tmp_path_factory.mktemp("prefect")) as running:
        yield running


@pytest.fixture
def with_prefect(server):
    """The environment of a process that reports to the server."""
    return os.environ | server.environment


@pytest.fixture
def api(server):
    return PrefectApi(server.url, server.password)


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()
