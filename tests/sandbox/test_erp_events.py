import hmac
import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.sandbox.clients import column, query, refusal, wait_until
from waybill.sandbox import ErpError
from waybill.sandbox.erp.receiver import loopback_url

HOOK = "EventSubscriptions('hook')"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        token = self.headers["X-B1-Webhook-Token"]
        self.server.handshakes.append((token.encode(), self.headers))
        self.answer(200, {"Challenge": self.server.challenge or token})

    def do_POST(self):
        self.server.posts.append((self.rfile.read(int(self.headers["Content-Length"])), self.headers))
        self.answer(self.server.statuses.pop(0) if self.server.statuses else 200, {})

    def answer(self, status, content):
        if status is not None:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


class Listener(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.handshakes, self.posts, self.statuses, self.challenge = [], [], [], None

    def events(self, name):
        return [event[name] for body, _ in self.posts for event in json.loads(body)]

    def subscription(self, **changes):
        topics = [("Items", "Updated"), ("Orders", "Cancelled")]
        return {
            "WebhookID": "hook",
            "WebhookURL": f"http://localhost:{self.server_port}/events",
            "AuthenticationCred": json.dumps({"Key": "secret", "Algorithm": "HMACSha384"}),
            "EventCollection": [{"BusinessObject": name, "TransactionType": kind} for name, kind in topics],
        } | changes


@pytest.fixture
def listener(box):
    box.erp.allow_http_webhooks, box.erp.webhook_retry_interval = True, 0.01
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def subscribed(listener, v2):
    assert v2.post("EventSubscriptions", json=listener.subscription()).status_code == 201
    return listener


def rename(box, code):
    box.erp.update("Items", code, {"ItemName": "New"})


def test_subscribed_changes_arrive_signed_and_in_order(box, v2, subscribed):
    rename(box, "A/B")
    v2.post("Orders(59)/Close")
    v2.post("Orders(60)/Cancel")
    v2.patch("Items('0042')", json={"ItemName": "New"})
    wait_until(lambda: len(subscribed.events("id")) == 3)
    assert subscribed.events("data") == [{"ItemCode": "A/B"}, {"DocEntry": 60}, {"ItemCode": "0042"}]
    assert subscribed.events("type")[:2] == ["sap.b1.Items.Updated.v1", "sap.b1.Orders.Cancelled.v1"]
    assert subscribed.events("source")[0] == "/default/sap.b1/SBODEMO"
    assert len(subscribed.handshakes) == 1
    for message, headers in subscribed.handshakes + subscribed.posts:
        assert (
            headers["X-B1-Webhook-Signature"] == b64encode(hmac.digest(b"secret", message, "sha384")).decode()
        )


@pytest.mark.parametrize(("action", "expected"), [("Resume", []), ("Replay", ["A00001", "A00002"])])
def test_retries_run_out_and_only_replay_sends_what_was_missed(box, v2, subscribed, action, expected):
    subscribed.statuses = [500, None, 429, 408]
    rename(box, "A00001")
    wait_until(lambda: v2.get(HOOK).json()["State"] == "Inactive")
    assert subscribed.events("id") == subscribed.events("id")[:1] * 4
    subscribed.posts.clear()
    rename(box, "A00002")
    assert v2.post(f"{HOOK}/{action}").status_code == 204
    rename(box, "A00003")
    wait_until(lambda: "A00003" in subscribed.events("subject"))
    assert subscribed.events("subject") == [*expected, "A00003"]


@pytest.mark.parametrize("status", [401, 307])
def test_a_refusal_or_redirect_is_neither_retried_nor_followed(box, v2, subscribed, status):
    subscribed.statuses = [status]
    rename(box, "A00001")
    wait_until(lambda: v2.get(HOOK).json()["State"] == "Inactive")
    assert len(subscribed.posts) == 1


def test_changes_during_an_outage_arrive_in_batches_after_it(box, subscribed):
    box.stop()
    for _ in range(1030):
        rename(box, "A00001")
    box.start()
    wait_until(lambda: len(subscribed.posts) == 2)
    assert [len(json.loads(body)) for body, _ in subscribed.posts] == [1024, 6]


def test_a_subscription_can_be_changed_paused_and_deleted(box, v2, subscribed):
    change = {
        "AuthenticationType": "Basic",
        "AuthenticationCred": json.dumps({"Username": "a", "Password": "b"}),
        "EventCollection": [{"BusinessObject": "Items", "TransactionType": "Deleted"}],
    }
    assert v2.patch(HOOK, json=change).status_code == 204
    assert refusal(v2.patch(HOOK, json={"AuthenticationType": "HMAC"})) == (400, -5002)
    assert refusal(v2.post("EventSubscriptions", json=subscribed.subscription(WebhookID="2"))) == (400, -2035)
    box.erp.delete("Items", "A00001")
    wait_until(lambda: subscribed.posts)
    assert subscribed.posts[0][1]["Authorization"] == "Basic YTpi"
    v2.post(f"{HOOK}/Pause")
    assert (v2.get(HOOK).json()["State"], len(v2.get(HOOK).json()["EventCollection"])) == ("Inactive", 3)
    assert v2.delete(HOOK).status_code == 204
    assert refusal(v2.post(f"{HOOK}/Resume")) == (404, -2028)


def test_bad_subscriptions_are_not_stored(box, v2, listener):
    def reason(**changes):
        return v2.post("EventSubscriptions", json=listener.subscription(**changes)).json()["error"]["message"]

    assert "AuthenticationCred" in reason(AuthenticationCred='{"Key": "k", "Algorithm": "md5"}')
    assert "at least one" in reason(EventCollection=[])
    assert "Items.Closed" in reason(
        EventCollection=[{"BusinessObject": "Items", "TransactionType": "Closed"}]
    )
    assert "loopback" in reason(WebhookURL="/events")
    listener.challenge = "wrong"
    assert "not the token" in reason()
    box.erp.allow_http_webhooks = False
    assert "HTTPS" in reason()
    assert box.erp.records("EventSubscriptions") == []


def test_only_loopback_urls_pass():
    assert loopback_url("https://localhost:8/a?b=c", allow_http=False) == "https://127.0.0.1:8/a?b=c"
    assert loopback_url("https://[::1]/a", allow_http=False) == "https://[::1]/a"
    for host in ["192.0.2.1", "shop.invalid", "127.0.0.1.invalid", "127.0.0.1@shop.invalid", "127.0.0.1:x"]:
        with pytest.raises(ErpError, match="loopback"):
            loopback_url(f"https://{host}/", allow_http=True)


def test_v1_and_older_releases_have_no_webhooks(box, v1, v2):
    assert v2.get("EventSubscriptions").json()["value"] == []
    assert refusal(v1.get("EventSubscriptions")) == (400, 200)
    box.erp.webhooks = False
    assert refusal(v2.get("EventSubscriptions")) == (400, 200)


def test_the_outbox_gets_a_row_for_every_change(box, v2):
    rename(box, "A00001")
    box.erp.outbox = True
    box.erp.add("SpecialPrices", {"ItemCode": "new", "CardCode": "C10001"})
    v2.patch("ItemGroups(100)", json={"GroupName": "New"})
    v2.delete("Items('A00002')")
    v2.post("Orders(59)/Close")
    v2.post("Orders(60)/Cancel")
    rows = v2.get("U_WAYBILL_EVENTS?$orderby=Code").json()["value"]
    assert [tuple(row.values()) for row in rows] == [
        (1, "1", "7", "A", "CardCode\tItemCode", "C10001\tnew", None),
        (2, "2", "52", "U", "ItmsGrpCod", "100", None),
        (3, "3", "4", "D", "ItemCode", "A00002", None),
        (4, "4", "17", "L", "DocEntry", "59", None),
        (5, "5", "17", "C", "DocEntry", "60", None),
    ]
    assert v2.delete("U_WAYBILL_EVENTS(5)").status_code == 204
    rename(box, "A00001")
    assert column(v2.get(query("U_WAYBILL_EVENTS", filter="Code gt 3", orderby="Code")), "Code") == [4, 6]
