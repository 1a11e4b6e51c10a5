import ssl

import httpx
import pytest
import trustme

from tests.sandbox.clients import client, log_in
from waybill.sandbox import Sandbox


def test_a_restart_keeps_the_ports_and_the_data(box, shop):
    shop.put("articles/A", json={"name": "Saw"})
    box.stop()
    with pytest.raises(httpx.ConnectError):
        shop.get("articles/A")
    box.start()
    assert shop.get("articles/A").json() == {"name": "Saw"}


def test_a_taken_port_fails_the_start(box):
    with pytest.raises(OSError, match="in use"):
        Sandbox(items=0, shop_port=httpx.URL(box.shop.url).port).start()


def test_tls():
    authority = trustme.CA()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trusting)
    with Sandbox(items=0, tls=serving) as box, client(box.erp.url(), verify=trusting) as http:
        assert box.erp.url().startswith("https://127.0.0.1:")
        assert log_in(http, box.erp).json()["SessionTimeout"] == 30
        assert http.get(box.shop.url + "/articles").status_code == 401
