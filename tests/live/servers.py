"""Which real servers the live tests may use: those that the environment names, and that bear the mark."""

import os
import ssl

import httpx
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


def client(options, url, headers=None):
    """For the test's own requests, which go the same way as those of the connection with these options."""

    def name_the_server(request):
        request.extensions["sni_hostname"] = options.get("server_name", request.url.host)

    trust = ssl.create_default_context(cafile=options.get("ca_file"))
    trust.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # the file may hold the server's own certificate
    return httpx.Client(
        base_url=url,
        headers={"Accept": "application/json"} | (headers or {}),
        verify=trust,
        proxy=options.get("proxy"),
        trust_env=False,
        timeout=120,
        event_hooks={"request": [name_the_server]},
    )


def require_mark(is_marked, url, how):
    """Call it before the first write. A mark names its own server, so that a copy of the data lacks it."""
    if not is_marked:
        pytest.fail(
            f"{url} is not marked as a server for tests, so nothing was written. If it is one, {how}.",
            pytrace=False,
        )
