"""Plain httpx clients for the sandbox, sharing nothing with Waybill's connectors."""

import json
import time
from decimal import Decimal
from urllib.parse import quote

import httpx


def client(base_url, **options):
    # Nothing here uses TLS unless it says so, and loading the CA bundle takes longer than most tests.
    return httpx.Client(base_url=base_url, trust_env=False, **{"verify": False, **options})


def log_in(http, erp, **wrong):
    credentials = {"CompanyDB": erp.company, "UserName": erp.username, "Password": erp.password}
    return http.post("Login", json=credentials | wrong)


def query(path, **options):
    return path + "?" + "&".join(f"${name}={quote(str(value), safe='')}" for name, value in options.items())


def exact(response):
    return json.loads(response.content, parse_float=Decimal)


def refusal(response):
    return response.status_code, int(response.json()["error"]["code"])


def column(response, name="ItemCode"):
    assert response.status_code == 200, response.text
    return [row[name] for row in response.json()["value"]]


def wait_until(holds):
    deadline = time.monotonic() + 10
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
