"""One Prefect server for all these tests: the one that a service starts for itself.

WAYBILL_FULL_FAULT_TEST=1 repeats the tests of the UI for that service, and on a server that `prefect server
start` runs. Otherwise they are made with a second project, which joins the first one's server.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from playwright.sync_api import sync_playwright

from tests.flows.prefect_api import FULL, PrefectApi, eventually
from tests.flows.projects import served_project
from tests.flows.ui import Ui
from tests.site import wait_until
from waybill.flows.processes import stop_child
from waybill.flows.server import PrefectServer


@pytest.fixture(scope="package")
def own(tmp_path_factory):
    with served_project(tmp_path_factory.mktemp("own") / "first") as project:
        pattern = r"Prefect is starting at (\S+)\. Its password is (\S+)"
        project.api = PrefectApi(
            *wait_until(lambda: re.findall(pattern, project.service.log.read_text()))[0], "first"
        )
        project.early_report = project.site.workspace.route("early").transfer("A00001")
        project.wait_for_deployments()
        yield project
        left = psutil.Process(project.service.process.pid).children(recursive=True)
    assert psutil.wait_procs(left, timeout=10)[1] == []


@pytest.fixture(scope="package")
def joined(own, tmp_path_factory):
    with joining(own.api, tmp_path_factory.mktemp("joined") / "second") as project:
        yield project


@pytest.fixture(scope="package")
def stock(tmp_path_factory):
    """Its server has Prefect's default settings, but for the password and the analytics."""
    server = PrefectServer.at_home(tmp_path_factory.mktemp("stock"))
    environment = server.whole_environment | {
        "PREFECT_SERVER_API_AUTH_STRING": server.password,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(server.home / "ui"),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--analytics-off", "--host", "127.0.0.1"]
    with ExitStack() as stack:
        log = stack.enter_context(server.log.open("w"))
        options = {"env": environment, "stdout": log, "stderr": log, "start_new_session": True}
        stack.callback(stop_child, subprocess.Popen([*command, "--port", str(server.port)], **options))
        eventually(server.listens, 300)
        yield stack.enter_context(
            joining(PrefectApi(server.url, server.password), server.home / "at" / "third")
        )


@contextmanager
def joining(api, folder):
    with served_project(folder, api.environment(folder.parent)) as project:
        project.api = PrefectApi(api.url, api.password, folder.name)
        project.wait_for_deployments()
        yield project


@pytest.fixture(scope="package", params=["joined", "own", "stock"] if FULL else ["joined"])
def any_project(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(any_project):
    with any_project.calm():
        yield any_project


@pytest.fixture
def with_prefect(own, tmp_path):
    """The environment of a process that reports to the server."""
    return os.environ | own.api.environment(tmp_path)


@pytest.fixture(scope="package")
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        # Drawing the graph of a run without a graphics card takes a whole core.
        browser = playwright.chromium.launch(
            executable_path=program, args=[] if FULL else ["--disable-3d-apis"]
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def window(chromium, any_project, tmp_path_factory):
    page = chromium.new_page(viewport={"width": 1400, "height": 1100}, reduced_motion="reduce")
    yield Ui(page, any_project.api, tmp_path_factory.mktemp("screenshots"))
    page.close()


@pytest.fixture
def ui(window):
    yield window
    window.page.goto("about:blank")  # an open page keeps asking the server
    assert [
        url for url in window.asked if url.startswith("http") and not url.startswith(window.api.url)
    ] == []
