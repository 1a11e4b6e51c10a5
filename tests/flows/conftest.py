import os
import shutil

import httpx
import pytest
from playwright.sync_api import sync_playwright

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
    auth = tuple(server.password.split(":"))
    with httpx.Client(base_url=f"{server.url}/api", auth=auth, trust_env=False, timeout=30) as client:
        yield lambda path, body=None: client.post(path, json=body or {}).raise_for_status().json()


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()
