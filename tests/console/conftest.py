import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.console.clerk import Clerk
from tests.service.serving import serving

_WITHOUT_GRAPHICS = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating them is slow


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_WITHOUT_GRAPHICS)


@pytest.fixture
def open_console(site, browser):
    """Serves the site as it stands. Afterwards, no page may have asked another origin or broken the CSP."""
    with ExitStack() as stack:

        def start(**options):
            served = stack.enter_context(serving(site))
            clerk = Clerk(served, stack.enter_context(browser.new_context(**options)))
            stack.callback(clerk.check_it_stayed_at_home)
            return clerk

        yield start
