"""Which real servers the live tests may use: those that the environment names, and that bear the mark."""

import hashlib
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

    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # the file may hold the server's own certificate
    if pinned := options.get("fingerprint"):
        address = httpx.URL(url)
        offered = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((address.host, address.port or 443)))
        if hashlib.sha256(offered).digest() != bytes.fromhex(pinned.replace(":", "")):
            pytest.fail(f"the certificate of {url} has another fingerprint", pytrace=False)
        trust.load_verify_locations(cadata=offered)
        trust.check_hostname = False
    elif "ca_file" in options:
        trust.load_verify_locations(options["ca_file"])
    else:
        trust.load_default_certs()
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
