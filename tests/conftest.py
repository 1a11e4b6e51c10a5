import gc
import os
import signal
import sys

import pytest

from tests.operating.watching import MailServer
from tests.quick_state import QuickState
from tests.site import Site
from waybill.sandbox import Sandbox

collect_ignore = ["live"]  # these write to real servers, so they run only when asked for by name

# A developer's own Prefect server must not receive the runs of the tests.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]

# Hundreds of commands are started, and each would compile the whole product again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A background job ignores Ctrl+C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As the command does for its own process; most tests run the engine in this one.
sys.setswitchinterval(0.0002)
gc.set_threshold(500_000, 10, 10)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file stays in one process, and so does a folder whose files share a Prefect server or a browser."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("flows", "console") else f"{folder}/{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def quick_state(tmp_path_factory):
    return QuickState(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def _with_quick_state(request, quick_state):
    with pytest.MonkeyPatch.context() as patches:
        if request.path.parent.name not in ("state", "live"):
            quick_state.install(patches)
        yield


@pytest.fixture
def box():
    with Sandbox(items=40) as running:
        yield running


@pytest.fixture
def site(box, tmp_path):
    return Site(box, tmp_path / "project")


@pytest.fixture
def mail():
    server = MailServer()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def large_site(tmp_path):
    with Sandbox(items=1500) as running:
        yield Site(running, tmp_path / "project")
