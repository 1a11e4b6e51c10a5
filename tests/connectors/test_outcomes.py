"""What a REST target's answer, or the lack of one, says about each write."""

import pytest

from tests.connectors.sending import change, deliver, told
from waybill.config import json_codec
from waybill.config.project import Project
from waybill.connectors.protocols import Bulk
from waybill.planning.validation import Validation
from waybill.sandbox import Fault

PAGE = f"<!DOCTYPE html><style>{'p{color:red}' * 3000}</style><h1>Back soon</h1>"
PUT, POST = change("PUT", "articles/A", {"sku": "A"}), change("POST", "notes", {"text": "a"})
STORED = {"field": "status", "op": "equals", "value": "stored"}


@pytest.fixture
def site(site):
    site.settings(shop={"retries": 0, "timeout": 0.5})
    return site


def rows(count=3, **options):
    return [change("POST", "articles", {"sku": f"A{row}"}, **options) for row in range(count)]


def bulk(atomic=False):
    return Bulk("articles/bulk?key=sku", atomic)


def success_of(site, step=None, connection=None):
    site.settings(shop={"retries": 0} | ({"success": connection} if connection else {}))
    site.route(step={"success": step} if step else None)
    checked = Validation(Project.read(site.folder))
    assert checked.findings == []
    return checked.plans["items"].steps[0].success


@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        ({"status": 200, "body": b""}, "applied", ""),
        ({"body": "OK\n"}, "applied", ""),
        ({"body": {"ok": True, "errors": [], "error": None, "log": {"error": "old"}}}, "applied", ""),
        ({"body": {"errors": ["no stock"]}}, "rejected", "no stock"),
        ({"body": {"ok": False, "why": "no stock"}}, "rejected", "no stock"),
        ({"body": [{"success": False}]}, "rejected", "false"),
        ({"body": b'\xef\xbb\xbf{"error": "ung\xfcltig"}'}, "rejected", "ltig"),
        ({"status": 202, "body": PAGE}, "unknown away", "HTTP 202: Back soon"),
        ({"body": "Notice<br>failed"}, "unknown away", "failed"),
        ({"body": '{"id": 1, "na'}, "unknown away", '"id"'),
        ({"body": "Stack trace " * 50}, "unknown away", "Stack trace"),
        ({"status": 500}, "unknown", "500"),
        ({"status": 503}, "unknown away", "503"),
        ({"status": 502}, "unknown away late", "502"),
        ({"status": 504}, "unknown away late", "504"),
        ({"drop": True}, "unknown away late", "broke"),
        ({"hang": 0.8}, "unknown away late", "no answer within 0.5 s"),
        ({"status": 303}, "unknown", "redirect"),
        ({"status": 429}, "away", "429"),
        ({"status": 412}, "conflict", "412"),
        ({"status": 422}, "rejected", "422"),
    ],
)
def test_each_answer_has_its_outcome(site, fault, outcome, words):
    site.shop.faults.append(Fault(times=None, **{"status": 200} | fault if "body" in fault else fault))
    replies = deliver(site, "shop", PUT, POST)
    assert told(replies) == [outcome] * 2
    assert all(words in getattr(reply.outcome, "reason", "") for reply in replies)


@pytest.mark.parametrize(
    ("faults", "outcome"),
    [
        ([{"status": 504}], "applied late"),
        ([{"status": 504}, {"status": 500}], "applied late"),
        ([{"status": 200, "body": PAGE}], "applied"),
        ([{"status": 504}, {"status": 422}], "unknown late"),
        ([{"status": 500}, {"status": 200, "body": {"ok": False}}], "unknown"),
        ([{"status": 429}, {"status": 422}], "rejected"),
    ],
)
def test_an_earlier_try_counts_too(site, faults, outcome):
    site.settings()
    site.shop.faults += [Fault(**fault) for fault in faults]
    assert told(deliver(site, "shop", PUT)) == [outcome]


def test_a_page_ends_the_run_early_and_no_create_is_repeated(site):
    site.settings()
    site.shop.faults.append(Fault(status=200, body=f"<p>{site.shop.token}</p>", times=None))
    replies = deliver(site, "shop", *[POST] * 17)
    assert (told(replies), len(site.shop.writes)) == (["unknown away"] * 16 + ["away"], 16)
    assert "is not available" in str(replies[-1].abort)
    assert replies[0].answer.body == b"<p>***</p>"


@pytest.mark.parametrize(
    ("fault", "outcomes"),
    [
        ({"status": 410}, ["gone", "applied", "rejected"]),
        ({"status": 404, "body": {"message": "no such article"}}, ["gone", "applied", "rejected"]),
        ({"status": 404, "body": "<h1>Not Found</h1>"}, ["rejected"] * 3),
    ],
)
def test_only_the_apis_own_word_proves_a_record_gone(site, fault, outcomes):
    site.shop.faults.append(Fault(times=None, **fault))
    assert told(deliver(site, "shop", PUT, change("DELETE", "articles/A"), POST)) == outcomes


def test_an_update_with_nothing_in_it_is_not_sent(site):
    (reply,) = deliver(site, "shop", change("PATCH", "articles/A", {}, earlier=[{"sku": "A"}], force=True))
    assert (told([reply]), reply.answer.sent, site.shop.writes) == (["applied"], b"", [])


@pytest.mark.parametrize(
    ("status", "body", "outcomes"),
    [
        (200, [{"id": 1}, {"error": "bad"}, {"id": 3}], ["applied", "rejected", "applied"]),
        (207, [{"id": 1}, {"ok": False}, {"id": 3}], ["applied", "rejected", "applied"]),
        (200, {"rows": [{}, {"error": "bad"}, {}]}, ["applied", "rejected", "applied"]),
        (200, {"errors": [{"index": 1, "message": "bad"}]}, ["unknown", "rejected", "unknown"]),
        (200, {"rows": [{"error": "bad"}]}, ["unknown"] * 3),
        (200, {"ok": False}, ["unknown"] * 3),
        (207, [{"status": 201}, {"status": 422}, {"status": 201}], ["unknown"] * 3),
        (200, PAGE, ["unknown away"] * 3),
        (200, {"count": 3}, ["applied"] * 3),
        (200, {"stored": 3, "failed": 0, "errorCode": 200}, ["applied"] * 3),
        (200, {"stored": 2, "failed": 1}, ["unknown"] * 3),
        (200, {"data": {"errorCount": 1}}, ["unknown"] * 3),
        (200, {"data": {"success": False}}, ["unknown"] * 3),
        (200, {"data": {"errors": {"A1": "bad"}}}, ["unknown"] * 3),
        (200, {"updated": [{}, {}], "notFound": [{}]}, ["unknown"] * 3),
        (200, {"failed": 1, "rows": [{}, {"error": "bad"}, {}]}, ["applied", "rejected", "applied"]),
    ],
)
def test_rows_that_are_not_safe_to_repeat_go_out_once(site, status, body, outcomes):
    site.shop.faults.append(Fault(status=status, body=body))
    assert (told(deliver(site, "shop", *rows(), bulk=bulk())), len(site.shop.writes)) == (outcomes, 1)


def test_a_list_with_an_entry_for_each_row_is_shared_out(site):
    site.shop.faults.append(Fault(status=200, body=[{"id": 7}, {"id": 8}, {"id": 9}]))
    assert [reply.answer.json()["id"] for reply in deliver(site, "shop", *rows(), bulk=bulk())] == [7, 8, 9]


@pytest.mark.parametrize(
    ("status", "body"), [(422, {"errors": [{"pointer": "/1/sku"}]}), (200, [{}, {"error": "bad"}, {}])]
)
def test_the_other_rows_of_an_atomic_bulk_are_sent_again(site, status, body):
    site.shop.faults.append(Fault(status=status, body=body))
    replies = deliver(site, "shop", *rows(), bulk=bulk(atomic=True))
    assert (told(replies), sorted(site.articles())) == (["applied", "rejected", "applied"], ["A0", "A2"])


def test_a_bulk_is_halved_until_the_bad_row_stands_alone(site):
    site.shop.faults += [Fault(status=422, times=3)]
    replies = deliver(site, "shop", *rows(4, repeatable=True), bulk=bulk())
    assert (told(replies), sorted(site.articles())) == (["rejected"] + ["applied"] * 3, ["A1", "A2", "A3"])


@pytest.mark.parametrize(("atomic", "outcome"), [(True, "away"), (False, "unknown away")])
def test_a_refused_login_ends_the_halving(site, atomic, outcome):
    site.shop.faults += [Fault(status=422), Fault(status=401)]
    replies = deliver(site, "shop", *rows(4, repeatable=True), bulk=bulk(atomic))
    assert (told(replies), len(site.shop.writes)) == ([outcome] * 4, 2)
    assert all(reply.abort for reply in replies)


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, {"status": "stored", "error": "a field of the record"}, "applied"),
        (200, {"status": "refused"}, "rejected"),
        (200, "OK", "unknown"),
        (200, b"", "unknown"),
        (204, b"", "applied"),
        (200, PAGE, "unknown away"),
    ],
)
def test_success_decides(site, status, body, outcome):
    success = success_of(site, connection=STORED)
    site.shop.faults.append(Fault(status=status, body=body))
    assert told(deliver(site, "shop", change("POST", "notes", {}, success=success))) == [outcome]


def test_success_can_ask_for_a_text(site):
    success = success_of(site, {"field": "$", "op": "equals", "value": "OK"})
    site.shop.faults += [Fault(status=200, body="OK\n"), Fault(status=200, body="Back soon")]
    assert told(deliver(site, "shop", *rows(2, success=success))) == ["applied", "unknown"]


def test_a_steps_success_replaces_the_connections_and_judges_each_entry(site):
    success = success_of(site, {"field": "$.code", "op": "less_than", "value": 300}, STORED)
    site.shop.faults.append(Fault(status=207, body=[{"code": 201}, {"code": 422}, {"code": "many"}]))
    replies = deliver(site, "shop", *rows(success=success), bulk=bulk())
    assert told(replies) == ["applied", "rejected", "unknown"]


def test_mistakes_in_success_are_findings_where_they_stand(site):
    site.settings(shop={"success": [STORED | {"field": "status["}]})
    site.route(step={"success": [STORED | {"op": "since_last_run"}]})
    assert [(finding.file, finding.path) for finding in site.workspace.validate()] == [
        ("routes/items.yaml", "steps[0].success[0].op"),
        ("waybill.yaml", "connections.shop.success[0].field"),
    ]


def test_a_connections_success_survives_the_snapshot_and_is_absent_unless_set(site):
    assert "success" not in Project.read(site.folder).settings.connections["shop"].model_dump_json()
    site.settings(shop={"success": {"any": [STORED, STORED | {"value": {"from": "wanted"}}]}})
    draft = Project.read(site.folder)
    stored = Project.from_content(site.folder, draft.content())
    assert stored.settings.connections["shop"].success == draft.settings.connections["shop"].success
    assert json_codec.decode(stored.content()) == json_codec.decode(draft.content())
    assert told(deliver(site, "shop", PUT)) == ["applied"]
