"""Which real servers the live tests may use: those that the environment names, and that bear the mark."""

import os

import pytest

MARK = "WAYBILL-TESTS"


def named(system, *required):
    """The options of a connection: WAYBILL_LIVE_SHOPWARE_CLIENT_ID gives the `client_id` of SHOPWARE."""
    prefix = f"WAYBILL_LIVE_{system}_"
    options = {
        name.removeprefix(prefix).lower(): value
        for name, value in os.environ.items()
        if name.startswith(prefix) and value
    }
    missing = ", ".join(prefix + name.upper() for name in required if name not in options)
    if not options:
        pytest.skip(f"no server is named; set {missing}")
    if missing:  # a misspelt variable must not end in a green run
        pytest.fail(f"set {missing} too", pytrace=False)
    return options


def require_mark(is_marked, url, how):
    """Call it before the first write. A mark names its own server, so that a copy of the data lacks it."""
    if not is_marked:
        pytest.fail(
            f"{url} is not marked as a server for tests, so nothing was written. If it is one, {how}.",
            pytrace=False,
        )
