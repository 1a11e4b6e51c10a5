"""`proxy`, `server_name` and `fingerprint`, against real sockets."""

import select
import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest
import trustme

from tests.connectors.sending import change, deliver, told
from tests.site import Site, counts
from waybill.sandbox import Sandbox

AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("sapserver")
PIN = sha256(ssl.PEM_cert_to_DER_cert(CERTIFICATE.cert_chain_pems[0].bytes().decode())).digest()
CREATE = change("POST", "BusinessPartners", {"CardCode": "P1"})


@pytest.fixture
def secure(tmp_path):
    """The sandbox under a certificate for another name."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    CERTIFICATE.configure_cert(tls)
    with Sandbox(items=3, tls=tls) as box:
        site = Site(box, tmp_path)
        AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
        yield site


class Forwarding(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        self.server.heads.append(head)
        if b64encode(b"clerk:pr@xy-password") not in head:
            self.wfile.write(b"HTTP/1.1 407 Who is it\r\ncontent-length: 0\r\n\r\n")
            return
        method, target, _ = head.decode().split(" ", 2)
        url = urlsplit("//" + target.removeprefix("http://"))
        with socket.create_connection(("127.0.0.1", url.port)) as server, suppress(ConnectionError):
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(
                    head.replace(f"http://{url.netloc}".encode(), b"") + b"connection: close\r\n\r\n"
                )
            other = {server: self.connection, self.connection: server}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), Forwarding) as server:
        server.daemon_threads, server.heads = True, []
        server.url = f"http://clerk:pr%40xy-password@127.0.0.1:{server.server_address[1]}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def problem(site):
    (found,) = site.json("check", "erp")[1]["connections"][0]["problems"]
    return found["code"], f"{found['message']}; {found['fix']}"


def test_the_certificate_is_checked_against_server_name(secure):
    secure.settings(erp={"ca_file": "ca.pem", "server_name": "another"})
    assert problem(secure)[1].startswith("the certificate was not issued for another")
    secure.settings(erp={"server_name": "sapserver"})
    assert (problem(secure)[0], secure.erp.requests) == ("certificate_untrusted", [])
    secure.settings(erp={"ca_file": "ca.pem", "server_name": "sapserver"})
    assert told(deliver(secure, "erp", CREATE)) == ["applied"]


@pytest.mark.parametrize("by_proxy", [False, True])
def test_only_the_pinned_certificate_gets_a_request(secure, proxy, by_proxy):
    way = {"proxy": proxy.url} if by_proxy else {}
    secure.settings(erp=way | {"fingerprint": "ab" * 32}, shop=way | {"fingerprint": "ab" * 32})
    assert told(deliver(secure, "shop", change("POST", "articles", {}))) == ["away"]
    code, text = problem(secure)
    assert (code, PIN.hex(":").upper() in text) == ("certificate_changed", True)
    assert secure.erp.requests == secure.shop.requests == []

    secure.settings(erp=way | {"fingerprint": PIN.hex(":").upper()}, shop=way | {"fingerprint": PIN.hex()})
    assert counts(secure.run()) == {"succeeded": 3}
    assert {head.split()[0] for head in proxy.heads} == ({b"CONNECT"} if by_proxy else set())
    assert secure.shop.token.encode() not in b"".join(proxy.heads)
    assert "xy-password" not in secure.stored_text()


def test_plain_http_goes_through_the_proxy_too(site, proxy):
    site.settings(erp={"proxy": proxy.url})
    assert told(deliver(site, "erp", CREATE)) == ["applied"]
    assert len(proxy.heads) == len(site.erp.requests) == 3


@pytest.mark.parametrize("scheme", ["site", "secure"])
def test_a_proxy_that_refuses_ends_the_run_and_rejects_no_record(request, proxy, scheme):
    site, wrong = request.getfixturevalue(scheme), {"proxy": proxy.url.replace("clerk", "nobody")}
    site.settings(erp=wrong, shop=wrong)
    (reply,) = deliver(site, "shop", change("POST", "articles", {}))
    assert (told([reply]), "407" in str(reply.abort)) == (["away"], True)
    assert problem(site)[0] == "proxy_refused"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fingerprint": "ab" * 20}, "not a SHA-256 fingerprint"),
        ({"fingerprint": "ab" * 32, "ca_file": "ca.pem"}, "remove one of the two"),
        ({"fingerprint": "ab" * 32, "url": "http://127.0.0.1:1/b1s/v2"}, "no certificate to check"),
        ({"server_name": "https://sapserver"}, "not a host name"),
        ({"proxy": "socks5://user:s3cr3t@127.0.0.1:1"}, "not a proxy's address"),
        ({"proxy": "127.0.0.1:1"}, "not a proxy's address"),
    ],
)
def test_a_wrong_option_is_a_finding(site, options, words):
    site.settings(erp={"url": "https://127.0.0.1:1/b1s/v2"} | options)
    result = site.command("validate")
    assert (result.exit_code, words in result.output, "s3cr3t" in result.output) == (2, True, False)
