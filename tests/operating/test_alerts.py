"""Alerts reach a real mail server, and chat services that the test stands in for."""

import json
import logging
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.operating.watching import check, later, watch
from waybill.operations.alerts import raise_alerts, send_alerts

HOSTILE = (
    "<b>x</b>\r\nBcc: spy@example.com\r\n.\r\n@channel <!here> [a](https://a.example) *b* _c_ {{d}} \u202eü"
)
TOKEN = "s3cr3tchattoken0123456789a"
FULL_DISK = """
import contextlib, resource, waybill
from waybill.operations.alerts import raise_alerts, send_alerts

with waybill.load(".").access.held("alerts") as engine:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, -1))
    with contextlib.suppress(waybill.WaybillError):
        engine.store.switches.automate("items", True)
    for limit in (1, 1, 1, -1, -1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        for file in engine.store.unwritable():
            file.try_writing()
        raise_alerts(engine)
        send_alerts(engine)
"""


@pytest.fixture
def chat():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.status, self.path)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def reject_one(site):
    site.shop.reject = lambda _, article: "refused" if article["sku"] == "A00001" else None
    site.run()


def test_an_alert_and_its_end_arrive_once_and_in_order_although_the_server_was_away(site, mail):
    site.settings(alerts={"email": mail.settings}, environment="Live")
    mail.stop()
    reject_one(site)
    watch(site)
    assert ("alerts_failing", "") in check(site)
    site.workspace.route("items").dismiss()
    watch(site)
    mail.start()
    for _ in range(2):
        watch(site)
    assert mail.subjects() == [
        "Waybill: new case (items), project Live",
        "Waybill: resolved: new case (items), project Live",
    ]
    assert check(site) == []


def test_a_wrong_address_neither_delays_nor_repeats_the_others_mail(site, mail):
    site.settings(alerts={"email": mail.settings | {"to": ["gone@example.com", "it@example.com"]}})
    reject_one(site)
    for hours in (0, 1, 2):
        watch(site, hours_later=hours)
    assert mail.recipients == ["it@example.com"] * 2
    assert "550" in mail.mails[1].get_content()
    assert watch(site, hours_later=24 * 9) == {}
    with site.workspace.access.held("a look") as engine, engine.store.alerts.changing() as state:
        assert (len(state.unsent), list(state.problems)) == (1, ["e-mail to gone@example.com"])


def test_a_channel_that_fails_is_tried_ever_more_rarely(site, chat, monkeypatch):
    monkeypatch.setenv("CHAT", f"json://127.0.0.1:{chat.server_port}")
    site.settings(alerts={"chat": "${CHAT}"})
    reject_one(site)
    chat.status = 500
    with site.workspace.access.held("alerts") as engine:
        raise_alerts(engine)
        for minute in range(60):
            with later(minute / 60):
                send_alerts(engine)
    assert 5 < len(chat.posts) < 20


def test_text_from_a_system_stays_text_and_no_secret_goes_out(site, mail, chat, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.DEBUG, "apprise")
    monkeypatch.setenv("CHAT", f"mmost://127.0.0.1:{chat.server_port}/{TOKEN}")
    site.settings(alerts={"email": mail.settings, "chat": "${CHAT}"})
    site.rest_route([{"ItemCode": HOSTILE, "ItemName": "x"}])
    site.shop.reject = lambda *_: f"not with {site.shop.token}"
    site.run()
    watch(site)
    (sent,), (post,) = mail.mails, chat.posts
    assert (sent.get_content_type(), sent["Bcc"], mail.recipients) == ("text/plain", None, ["it@example.com"])
    assert "<b>x</b> Bcc: spy@example.com . @channel" in sent.get_content()
    assert "channel" in post["text"]
    assert [sign for sign in ("<", "@", "[", "*", "_", "`", "://", "{{") if sign in post["text"]] == []

    chat.status = 403
    failed = site.command("alerts", "test")
    assert (failed.exit_code, "chat CHAT: the service answered with HTTP 403" in failed.output) == (1, True)
    said = "".join([sent.get_content(), post["text"], failed.output, caplog.text])
    assert [one for one in (TOKEN, site.shop.token, "\u202e") if one in said] == []
    assert TOKEN not in site.stored_text()


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")
def test_the_test_alert_logs_in_only_to_a_trusted_server(site, mail, monkeypatch, security):
    def authenticate(server, session, envelope, mechanism, login):
        right = (login.login, login.password) == (b"waybill", b"right-password")
        return AuthResult(
            success=right, handled=False, message=None if right else f"535 not {login.password}"
        )

    def attempt(password, **more):
        monkeypatch.setenv("SMTP_PASSWORD", password)
        login = {"security": security, "username": "waybill", "password": "${SMTP_PASSWORD}"}
        site.settings(alerts={"email": mail.settings | login | more})
        site.workspace.activate()
        return site.command("alerts", "test").output

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    site.write("ca.pem", authority.cert_pem.bytes().decode())
    mail.stop()
    tls = {"tls_context" if security == "starttls" else "ssl_context": context}
    mail.start(**tls, authenticator=authenticate, auth_required=True, auth_require_tls=security == "starttls")
    assert "CERTIFICATE_VERIFY_FAILED" in attempt("right-password")
    assert attempt("wrong-password", ca_file="ca.pem").endswith("refused the login with code 535\n")
    assert attempt("right-password", ca_file="ca.pem") == "Sent through e-mail to it@example.com.\n"
    assert mail.subjects() == ["Waybill: test alert, project"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_alerts_once_although_that_cannot_be_stored(site, mail):
    site.settings(alerts={"email": mail.settings})
    site.workspace.activate()
    script = [sys.executable, "-B", "-c", FULL_DISK]
    result = subprocess.run(script, cwd=site.folder, capture_output=True, text=True)
    expected = [f"Waybill: {over}state unwritable, project" for over in ("", "resolved: ")]
    assert mail.subjects() == expected, result.stderr


def test_a_channel_that_cannot_work_is_found_before_an_alert_is_due(site):
    site.settings(alerts={"notify": "slack-webhook/nobody", "chat": ["${NOT_SET}", "${SHOP_TOKEN}"]})
    warnings = site.command("activate").output
    for reason in ("needs `waybill serve` running", "needs NOT_SET", "not a URL that Apprise can use"):
        assert reason in warnings
    watch(site)
    assert check(site) == [("alerts_failing", "")]
    site.settings()
    site.workspace.activate()
    assert (check(site), site.command("alerts", "test").exit_code) == ([], 2)


@pytest.mark.parametrize(
    ("more", "finding"),
    [
        ({"username": "u", "password": "typed-in", "security": "tls"}, "this is a secret"),
        ({"username": "u", "password": "${P}", "security": "none"}, "unencrypted"),
        ({"username": "u"}, "needs both"),
        ({"to": "a@example.com\nBcc: b@example.com"}, "not an e-mail address"),
    ],
)
def test_mistakes_in_the_mail_settings(site, more, finding):
    site.settings(alerts={"email": {"host": "mail", "from": "a@example.com", "to": "b@example.com"} | more})
    findings = "".join(map(str, site.workspace.validate()))
    assert (finding in findings, "typed-in" in findings) == (True, False)
