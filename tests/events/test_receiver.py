"""What the hooks take and refuse. The route stays paused, so that what was taken can be counted."""

import base64

import httpx
import pytest

from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, event, listening, send, signature, waiting
from tests.site import Site, wait_until
from waybill.config import json_codec
from waybill.sandbox import Sandbox


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Sandbox(items=10) as box:
        site = Site(box, tmp_path_factory.mktemp("hooks") / "project")
        site.settings(erp=SIGNED)
        site.route(triggers=[ON_CHANGE])
        with listening(site) as running:
            yield running
        assert SECRET not in site.stored_text() + running.log.read_text()


def erp_event(number, company="SBODEMO", kind="Items.Updated"):
    return {
        "id": f"erp-{number}",
        "specversion": "1.0",
        "source": f"/default/sap.b1/{company}",
        "type": f"sap.b1.{kind}.v1",
        "subject": f"E{number}",
        "data": {"ItemCode": f"E{number}"},
    }


@pytest.mark.parametrize(
    ("header", "sign"),
    [
        ("X-B1-Webhook-Signature", signature),
        ("X-B1-Webhook-Signature", lambda body: signature(body, "sha384")),
        ("X-Waybill-Signature", lambda body: signature(body, "sha512")),
        ("X-Waybill-Signature", lambda body: base64.b64decode(signature(body)).hex()),
        ("X-Hub-Signature-256", lambda body: "sha256=" + base64.b64decode(signature(body)).hex()),
        ("X-WC-Webhook-Signature", signature),
        ("X-Shopify-Hmac-Sha256", signature),
        ("Authorization", lambda _: f"Bearer {SECRET}"),
        ("Authorization", lambda _: "Basic " + base64.b64encode(f"anybody:{SECRET}".encode()).decode()),
    ],
)
def test_each_proof_is_accepted(served, header, sign):
    body = json_codec.encode(event("A00001"))
    answer = served.post("/hooks/erp", content=body, headers={header: sign(body)})
    assert (answer.status_code, answer.json()) == (200, {"stored": 1, "repeats": 0})


def test_a_hook_without_proof_stores_nothing(served):
    body, before = json_codec.encode(event("never")), waiting(served.site).waiting
    proofs = [
        {},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Basic " + base64.b64encode(f"{SECRET}:wrong".encode()).decode()},
        {"Authorization": "Basic ä".encode()},
        {"Authorization": f"Bearer {served.token}"},
        {"X-Waybill-Signature": ""},
        {"X-Waybill-Signature": "Größe".encode()},
        {"X-Waybill-Signature": signature(body, secret="wrong")},
        {"X-Waybill-Signature": signature(body + b" ")},
        {"X-Waybill-Signature": signature(body, "sha1")},
    ]
    assert {served.post("/hooks/erp", content=body, headers=one).status_code for one in proofs} == {401}
    assert served.post("/hooks/shop", SECRET, content=body).status_code == 403
    assert served.post("/hooks/other", SECRET, content=body).status_code == 404
    assert waiting(served.site).waiting == before


@pytest.mark.parametrize(
    ("content", "status", "reason"),
    [
        (b"", 400, "not JSON"),
        (b'{"id": "\xff"}', 400, "not JSON"),
        (b'"text"', 400, "JSON object"),
        (b"[" * 70 + b"]" * 70, 400, "deeper than 64"),
        (b"[" * 200_000, 400, "deeper than 64"),
        (b" " * 2_000_001, 413, "2,000,000 bytes"),
        (iter([b" " * 1_000_001] * 2), 413, "2,000,000 bytes"),
        ([{}] * 5001, 400, "5,000 events"),
        ([event("fine"), {"id": "1"}], 400, 'no "object"'),
        (event("A1", operation="moved"), 400, '"operation"'),
        (event(None), 400, '"key"'),
        (event({"ItemCode": ["A1"]}), 400, '"key"'),
        (event("A" * 1001), 400, "1,000 characters"),
        (event("A1", id=True), 400, '"id"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_whole(served, content, status, reason):
    before = waiting(served.site).waiting
    body = json_codec.encode(content) if isinstance(content, dict | list) else content
    answer = served.post("/hooks/erp", SECRET, content=body)
    assert (answer.status_code, reason in answer.json()["error"]) == (status, True), answer.text
    assert waiting(served.site).waiting == before


def test_the_handshake_repeats_only_a_signed_token_and_signs_nothing(served):
    def shake(token, proof=""):
        headers = {"X-B1-Webhook-Token": token, "X-B1-Webhook-Signature": proof}
        return httpx.get(f"{served.url}/hooks/erp", headers=headers, trust_env=False)

    answer = shake("token", proof=signature(b"token"))
    assert answer.json() == {"Challenge": "token"}
    assert set(answer.headers) <= {"content-length", "content-type", "date", "server"}
    assert [shake("token").status_code, shake("other", proof=signature(b"token")).status_code] == [401, 401]
    assert httpx.head(f"{served.url}/hooks/erp", trust_env=False).status_code == 200


def test_repeats_are_dropped_and_a_burst_on_one_key_waits_as_one(served):
    before, burst = waiting(served.site).waiting, [event("burst") for _ in range(50)]
    assert send(served, [*burst, burst[0]]) == {"stored": 50, "repeats": 1}
    assert send(served, burst[7]) == {"stored": 0, "repeats": 1}
    assert waiting(served.site).waiting == before + 1


def test_events_that_are_not_for_us_are_answered_but_not_taken(served):
    foreign = [
        erp_event(1, company="OTHER"),
        erp_event(2, kind="Orders.Updated"),
        erp_event(3, kind="Items.Deleted"),
        erp_event(4, kind="Items.Archived"),
        event("A1", company="OTHER"),
    ]
    assert send(served, [*foreign, erp_event(5)])["stored"] == 1
    assert "another company" in served.log.read_text()


def test_a_service_without_prefect_says_that_it_keeps_no_schedule(served):
    wait_until(lambda: "no schedule starts a run" in served.log.read_text())
