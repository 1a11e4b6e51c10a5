import json
import socket
import ssl
from datetime import UTC, datetime

import pytest
import trustme
from aiohttp.resolver import DefaultResolver

from tests.starter.project import Starter
from waybill.sandbox import Fault, Sandbox, open_for_business

PAGE = "<html><body><h1>Sign in to the company network</h1></body></html>"


def problems(starter, connection="erp"):
    exit_code, report = starter.json("check", connection)
    (check,) = report["connections"]
    assert (exit_code, report["ok"]) == ((1, False) if check["problems"] else (0, True))
    return check["problems"]


def diagnosis(starter, connection="erp"):
    (problem,) = problems(starter, connection)
    return problem["code"], f"{problem['message']}; {problem['fix']}"


def serving(certificate):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(tls)
    return Sandbox(items=1, tls=tls)


def test_working_connections_are_described_and_get_no_write(starter):
    result = starter.command("check")
    assert result.exit_code == 0
    for line in (
        "erp: fine",
        f"logged in to {starter.erp.url('v2')} (company SBODEMO)",
        "can read BusinessPartners, DeliveryNotes, Items, Orders, PriceLists, SpecialPrices, WeightMeasures",
        "shop: fine",
        "can read customer, order, order-delivery, product",
    ):
        assert line in result.stdout
    assert [(system.logins, system.writes) for system in (starter.erp, starter.shopware)] == [(1, [])] * 2


def test_a_rest_shop_keeps_its_orders_on_the_queue(rest_starter):
    assert "can read articles, orders/pending" in rest_starter.command("check", "shop").stdout
    assert (rest_starter.shop.writes, len(rest_starter.shop.pending("orders"))) == ([], 2)


def test_a_rest_shop_is_tried_although_no_route_uses_it(rest_starter):
    for route in rest_starter.folder.glob("routes/*"):
        route.unlink()
    assert problems(rest_starter, "shop") == []
    rest_starter.shop.faults.append(Fault(status=503, times=None))
    assert diagnosis(rest_starter, "shop")[0] == "proxy_page"


def test_an_unknown_connection_is_a_wrong_call(starter):
    result = starter.command("check", "epr")
    assert (result.exit_code, 'no connection "epr"' in result.stderr) == (2, True)


def test_a_missing_secret_does_not_hold_up_the_other_connection(starter):
    starter.edit(".env", "B1_PASSWORD=", "OTHER=")
    erp, shop = starter.workspace.check()
    assert [(one.code, "B1_PASSWORD" in one.message) for one in erp.problems] == [("missing_secret", True)]
    assert (shop.problems, starter.erp.logins) == ([], 0)


@pytest.mark.parametrize(
    ("connection", "old", "new", "code", "advice"),
    [
        ("erp", "B1_URL=http://", "B1_URL=", "wrong_setting", "https://host:port/path"),
        ("erp", "B1_URL=http:", "B1_URL=https:", "no_https", "start the url with http://"),
        ("erp", "/b1s/v2\n", "/b1s/v3\n", "wrong_path", "/b1s/v2 or /b1s/v1"),
        ("erp", "/b1s/v2\n", "\n", "wrong_path", "/b1s/v2 or /b1s/v1"),
        ("shop", "\nSHOPWARE_CLIENT_ID", "/admin\nSHOPWARE_CLIENT_ID", "wrong_path", "without /admin"),
        ("shop", "CLIENT_SECRET=", "CLIENT_SECRET=x", "login_refused", "client_secret"),
    ],
)
def test_wrong_settings(starter, connection, old, new, code, advice):
    starter.edit(".env", old, new)
    found, text = diagnosis(starter, connection)
    assert (found, advice in text) == (code, True), text


@pytest.mark.parametrize(
    ("setting", "advice"), [("B1_COMPANY=", 'the company "xSBODEMO"'), ("B1_PASSWORD=", "the password of")]
)
def test_a_wrong_login_is_tried_once_and_the_password_is_not_shown(starter, setting, advice):
    starter.edit(".env", setting, setting + "x")
    code, text = diagnosis(starter)
    assert (code, advice in text, starter.erp.logins) == ("login_refused", True, 1)
    assert starter.erp.password not in text


def test_a_login_that_fails_in_the_server_is_not_repeated(starter):
    starter.erp.faults.append(Fault(match="Login", status=500, times=None))
    assert (diagnosis(starter)[0], starter.erp.logins) == ("failing", 1)


def test_a_name_that_is_not_resolved(starter, monkeypatch):
    async def resolve(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(DefaultResolver, "resolve", resolve)
    starter.edit(".env", "B1_URL=http://127.0.0.1", "B1_URL=http://erp.invalid")
    code, text = diagnosis(starter)
    assert (code, "erp.invalid" in text) == ("unknown_host", True)


def test_a_closed_port(starter):
    with socket.socket() as reserved:  # bound, so that it is nobody else's, but not listening
        reserved.bind(("127.0.0.1", 0))
        for system, connection in [(starter.erp, "erp"), (starter.shopware, "shop")]:
            starter.edit(".env", system.origin, f"http://127.0.0.1:{reserved.getsockname()[1]}")
            assert diagnosis(starter, connection)[0] == "port_closed"


def test_a_server_that_hangs(starter):
    starter.edit("waybill.yaml", "type: service_layer", "type: service_layer\n    timeout: 0.4")
    starter.erp.faults.append(Fault(hang=5, times=None))
    assert diagnosis(starter)[0] == "timeout"


def test_https_and_certificates(tmp_path):
    authority = trustme.CA()
    with serving(authority.issue_cert("127.0.0.1")) as box:
        open_for_business(box)
        starter = Starter(box, tmp_path, "shopware")
        code, text = diagnosis(starter)
        assert (code, "ca_file" in text, box.erp.logins) == ("certificate_untrusted", True, 0)
        starter.edit("waybill.yaml", "# ca_file", "ca_file")
        assert diagnosis(starter)[0] == "wrong_setting"
        authority.cert_pem.write_to_path(tmp_path / "service-layer.pem")
        assert problems(starter) == []
        starter.edit(".env", "https://127", "http://127")
        assert [diagnosis(starter, name)[0] for name in ("erp", "shop")] == ["https_expected"] * 2


@pytest.mark.parametrize(
    ("name", "until", "code"),
    [("erp.example", 2999, "certificate_mismatch"), ("127.0.0.1", 2020, "certificate_expired")],
)
def test_a_trusted_certificate_that_does_not_fit(tmp_path, name, until, code):
    authority = trustme.CA()
    with serving(authority.issue_cert(name, not_after=datetime(until, 1, 1, tzinfo=UTC))) as box:
        starter = Starter(box, tmp_path, "shopware")
        starter.edit("waybill.yaml", "# ca_file", "ca_file")
        authority.cert_pem.write_to_path(tmp_path / "service-layer.pem")
        assert diagnosis(starter)[0] == code


@pytest.mark.parametrize("status", [200, 401, 403, 502])
def test_a_proxys_page(starter, status):
    for system, connection in [(starter.erp, "erp"), (starter.shopware, "shop")]:
        system.faults.append(Fault(status=status, body=PAGE, times=None))
        code, text = diagnosis(starter, connection)
        assert (code, "Sign in to the company network" in text) == ("proxy_page", True)


def test_a_redirect(starter):
    moved = {"Location": "https://www.shop.example/?session=1"}
    starter.shopware.faults.append(Fault(status=301, headers=moved, times=None))
    code, text = diagnosis(starter, "shop")
    assert (code, "redirects to https://www.shop.example/;" in text) == ("redirect", True)


def test_no_field_structure(starter):
    starter.erp.faults.append(Fault(match="metadata", status=404, times=None))
    starter.shopware.faults.append(Fault(match="entity-schema", status=403, times=None))
    assert [diagnosis(starter, name)[0] for name in ("erp", "shop")] == ["no_field_structure"] * 2


def test_missing_permissions_name_the_route_that_needs_them(starter):
    denied = json.dumps({"error": {"code": "-6006", "message": "Not permitted"}})
    starter.erp.faults.append(Fault(match="SpecialPrices", status=403, body=denied, times=None))
    code, text = diagnosis(starter)
    assert (code, '"items" cannot read SpecialPrices' in text) == ("no_permission", True)

    starter.shopware.missing_privileges.add("order_line_item:read")
    code, text = diagnosis(starter, "shop")
    assert (code, '"orders" cannot read order' in text, "order_line_item:read" in text) == (
        "no_permission",
        True,
        True,
    )


def test_a_rest_shop_with_a_wrong_token_or_path_or_behind_a_proxy(rest_starter):
    starter = rest_starter
    starter.shop.faults.append(Fault(status=502, times=None))
    assert diagnosis(starter, "shop")[0] == "proxy_page"
    starter.shop.faults.clear()
    starter.edit(".env", "SHOP_TOKEN=", "SHOP_TOKEN=x")
    assert diagnosis(starter, "shop")[0] == "login_refused"
    starter.edit(".env", "SHOP_TOKEN=x", "SHOP_TOKEN=")
    starter.edit(".env", "/api\n", "/v1\n")
    assert diagnosis(starter, "shop")[0] == "wrong_path"


def test_a_check_that_succeeds_lifts_a_block_but_no_pause(rest_starter):
    starter, erp = rest_starter, rest_starter.erp

    def reason():
        return starter.workspace.route("items").run().reason or ""

    starter.workspace.activate()
    password, erp.password = erp.password, "changed by the administrator"
    assert "refused the login" in reason()
    assert problems(starter)
    assert "is blocked" in reason()

    erp.password = password
    starter.edit("waybill.yaml", "${B1_USER}", "manager\n    timeout: 30")
    assert "stays blocked" in starter.command("check").stdout
    starter.edit("waybill.yaml", "manager\n    timeout: 30", "${B1_USER}")
    assert "is blocked" in reason()
    assert "the block is lifted" in starter.command("check").stdout
    assert reason() == ""

    starter.workspace.pause("erp")
    assert "stays paused" in starter.command("check").stdout
    assert "is paused" in reason()
