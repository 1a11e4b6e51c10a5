"""Large records arrive whole, and one past the limit gets a case. WAYBILL_FULL_FAULT_TEST=1 sends more."""

import os
import random

import pytest

from tests.delivery.orders import QUEUE
from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, rename, send, until_delivered
from tests.operating.test_retention import days_later
from tests.site import counts, wait_until
from waybill.config.sizes import BATCH_BYTES, MAX_RECORD_BYTES, within_batch_bytes
from waybill.state.store import open_store

TEXT = [{"to": "text", "from": "Text"}]
HOOKS = 300 if os.environ.get("WAYBILL_FULL_FAULT_TEST") else 12


def text(seed, length):
    dice = random.Random(seed)
    return "".join(dice.choices('aä€😀"\\ ', k=100)) * (length // 100)


def product(code, text):
    return {"ItemCode": code, "ItemName": "name", "Text": text}


@pytest.mark.parametrize("seed", range(5))
def test_groups_keep_their_order_and_their_bound(seed):
    dice = random.Random(seed)
    sizes = [dice.choice([0, 1, 10**6, BATCH_BYTES, 2 * BATCH_BYTES]) for _ in range(40)]
    groups = list(within_batch_bytes(sizes, sizes))
    assert [size for group in groups for size in group] == sizes
    assert all(sum(group) <= BATCH_BYTES or sum(group) == max(group) for group in groups)


def test_long_texts_are_stored_whole_and_leave_with_their_rows(site):
    texts = {f"P{length}": text(length, length) for length in (100, 7000, 8200, 20_000, 300_000)}
    site.rest_route([product(code, name) for code, name in texts.items()], rows=TEXT)
    site.shop.reject = lambda *_: "not yet"
    site.run()
    for case in site.workspace.cases(details=True):
        assert (case.source["Text"], case.exchanges[0].request["text"]) == (texts[case.key],) * 2
    site.shop.reject = None
    site.workspace.route("items").retry(*texts, fresh=False)
    assert {code: article["text"] for code, article in site.articles().items()} == texts
    for name in ("short", "shorter"):
        site.rest_route([product(code, name) for code in texts], rows=TEXT)
        site.run()
    days_later(site, 100)
    with open_store(site.folder, "a look", patience=0, on_wait=print) as store:
        owners = store.route("items")._db.column("SELECT DISTINCT owner FROM pieces")
    assert set(owners) <= {"requests", "answers"}  # of the create, whose answer later steps may read


def test_a_record_past_the_limit_gets_a_case_and_the_others_go_on(site):
    site.rest_route([product("P1", "small"), product("P2", "x" * MAX_RECORD_BYTES), product("P3", "small")])
    assert counts(site.run()) == {"succeeded": 2, "clarification": 1}
    (case,) = site.workspace.cases()
    assert (case.key, case.reason) == ("P2", "the record has 20.0 MB, and the limit for one record is 20 MB")
    site.workspace.route("items").dismiss("P2")
    assert site.run().status == "skipped"
    site.shop.put("products", "P2", product("P2", "small now"))
    site.run()
    assert sorted(site.articles()) == ["P1", "P2", "P3"]


def test_a_document_past_the_limit_is_not_sent(site):
    fourfold = {"to": "long", "transform": [{"concat": [{"from": "Text"}] * 4}]}
    site.rest_route([product("P1", "small"), product("P2", "x" * (MAX_RECORD_BYTES // 4))], rows=[fourfold])
    site.run()
    assert (site.written(), site.workspace.cases()[0].reason[:24]) == (["P1"], "its document has 20.0 MB")


def test_a_backlog_of_large_hooks_arrives_and_leaves_another_route_untouched(site, monkeypatch):
    monkeypatch.setattr(
        "waybill.sandbox.system.LOGGED_BODY_BYTES", 2 * HOOKS * 10**6
    )  # its log keeps them all
    site.settings(erp=SIGNED, shop=SIGNED)
    site.route(triggers=[ON_CHANGE])
    rows = [{"to": "id", "from": "number", "key": True}, {"to": "scan", "from": "scan"}]
    site.route(
        "scans",
        source=QUEUE | {"endpoint": None, "records": None, "acknowledge": None},
        step={"path": "scans/{{key}}", "mappings": rows},
        triggers=[{"type": "event"}],
    )
    scans = {f"W{number}": f"{number:05}" * 200_000 for number in range(HOOKS)}
    with listening(site, "items") as served:
        for number, scan in scans.items():
            send(served, {"id": number, "number": number, "scan": scan}, "shop")
        site.shop.delay = 0.2
        site.command("resume", "scans")
        wait_until(lambda: site.shop.writes)
        rename(site, "A00001", "meanwhile")
        send(served, event("A00001"))
        until_delivered(site, 30 + HOOKS)
    order = [request.target.split("/")[-2] for request in site.shop.writes]
    assert (order[-1], site.articles()["A00001"]["name"]) == ("scans", "meanwhile")
    assert {key: one["scan"] for key, one in site.shop.records("scans").items()} == scans
    assert len(order) == HOOKS + 1
