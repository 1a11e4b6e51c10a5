"""What a repair must leave alone, and what a reconcile must not call right, beside the other features."""

import asyncio
import csv
import threading
import time
from decimal import Decimal

import pytest

from tests.delivery.orders import QUEUE, place
from tests.delivery.test_decisions import Customer
from tests.reconcile.test_orders import starter  # noqa: F401
from tests.reconcile.test_rest import ACTIVE, LEAVES
from tests.reconcile.using import all_writes, edit, fields, found, reconcile
from tests.site import when
from tests.starter.test_catalogue import by_hand, cases_after_a_run, own_tier, product
from waybill.config.errors import ConfigError
from waybill.operations.erase import erase
from waybill.operations.retention import apply_retention_if_due
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault


def test_a_product_whose_own_tiers_await_a_review_is_not_taken_over(starter):  # noqa: F811
    by_hand(starter, "A00002", prices=[own_tier(starter)])
    cases_after_a_run(starter)
    assert found(reconcile(starter, repair=True)) == {"A00002": "differs"}
    assert (product(starter, "A00002")["name"], list(cases_after_a_run(starter))) == ("By hand", ["A00002"])


def test_an_old_message_does_not_undo_what_another_route_has_written_since(site):
    rules = [{"to": "new", "if": [when("paid", "is_not_empty")]}, {"to": "old"}]
    site.write("routes/inbound.yaml", {"source": QUEUE, "dispatch": {"rules": rules}})
    rows = [{"to": "sku", "from": "number", "key": True}, {"to": "name", "from": "company"}]
    for name, more in ("new", []), ("old", [{"to": "street", "from": "street"}]):
        step = {"id": "article", "path": "articles/{{key}}", "mappings": rows + more}
        handed = {"connection": "shop", "origin": "dispatch", "key": "number"}
        site.write(f"routes/{name}.yaml", {"source": handed, "target": "shop", "steps": [step]})
    for changes in {}, {"paid": "yes", "company": "Newer"}:
        place(site, 1, **changes)
        site.run("inbound")

    assert list(fields(reconcile(site, "old", repair=True))) == [("W1", "street")]
    assert (site.articles()["W1"]["name"], all_writes(site)) == ("Newer", [])
    edit(site, "W1", street="Dock Road 1")
    assert reconcile(site, "old", repair=True).findings == all_writes(site) == site.workspace.cases() == []
    edit(site, "W1", name="Edited")
    assert found(reconcile(site, "new", repair=True), "repaired") == {"W1": "differs"}


def test_a_decision_for_theirs_holds_for_its_fields_and_for_no_others(site, tmp_path):
    async def expire(engine):
        apply_retention_if_due(engine, time.time() + 1000 * 86400)

    customer = Customer(site)
    site.command("backup", backup := str(tmp_path / "before.zip"))
    customer.they_change(CardName="Their name")
    customer.we_change(company="Our name", phone="2")
    customer.keep("theirs")
    customer.they_change(Phone1="edited")
    assert found(reconcile(site, "orders")) == {"W1": "differs"}
    site.workspace.access.call(expire)
    assert found(reconcile(site, "orders", repair=True), "accepted") == {"W1": "differs"}
    assert customer.name_and_phone == ("Their name", "2")

    assert site.command("restore", backup, "--force").exit_code == 0
    assert found(reconcile(site, "orders", repair=True), "accepted") == {"W1": "differs"}
    assert site.command("restore", "--lift", "orders").exit_code == 0
    customer.we_change(phone="3")
    reconcile(site, "orders", repair=True)
    assert customer.name_and_phone == ("Their name", "3")

    customer.we_change(company="Our next name")
    customer.keep("ours")
    customer.they_change(CardName="edited")
    reconcile(site, "orders", repair=True)
    assert customer.name_and_phone == ("Our next name", "3")


def test_a_record_that_was_inactive_before_it_left_must_stay_so(site):
    frozen = {"if": [when("Frozen", "equals", "tYES")], "then": False}
    site.route(source=LEAVES, rows=[{"to": "active", "transform": [{"cases": [frozen, *ACTIVE["cases"]]}]}])
    site.erp.update("Items", "A00001", {"Frozen": "tYES"})
    site.run()
    site.erp.delete("Items", "A00001")
    site.run(cleanup=True)
    edit(site, "A00001", active=True)
    assert found(reconcile(site, repair=True), "repaired") == {"A00001": "orphaned"}
    assert site.articles()["A00001"]["active"] is False


def test_a_dismissed_version_waits_for_a_person_when_the_target_loses_its_record(site):
    site.route()
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "Dismissed"})
    site.shop.faults.append(Fault(method="PUT", status=422, body={"message": "not this one"}))
    site.run()
    site.workspace.route("items").dismiss("A00001")
    site.shop.delete("articles", "A00001")

    for _ in range(2):
        assert found(reconcile(site, repair=True)) == {"A00001": "missing"}
        site.run()
        assert "A00001" not in site.articles()
    site.workspace.route("items").resolve("A00001", how="not_there")
    assert site.articles()["A00001"]["name"] == "Dismissed"


def test_erasing_reaches_what_a_refused_repair_was_told(site):
    site.run()
    edit(site, "A00001", name="Edited")
    site.shop.reject = lambda *_: "locked by Erika Example"
    reconcile(site, repair=True)
    site.workspace.erase("A00001", dismiss=True)
    assert "Erika" not in site.stored_text()


def test_nothing_is_erased_under_a_running_reconcile(site):
    async def erase_meanwhile(engine):
        run = engine.live.start("items", RunRequest("reconcile"))
        while not any(one.method == "GET" for one in site.shop.requests):
            await asyncio.sleep(0.01)
        try:
            with pytest.raises(ConfigError, match="is running"):
                await erase(engine, ["A00001"], [])
        finally:
            may_answer.set()
        await run.task

    site.run()
    site.shop.requests.clear()
    may_answer = threading.Event()
    site.shop.faults.append(Fault(method="GET", match="/articles/", skip=10, call=may_answer.wait))
    site.workspace.access.call(erase_meanwhile)
    assert site.workspace.status().routes[0].last_proof


def test_the_statement_has_the_document_of_an_order_that_a_review_rule_stops_by_now(starter):  # noqa: F811
    order = starter.shopware.place_order(payment_method="prepayment")
    starter.sync("orders")
    starter.shopware.transition("order_transaction", order["primaryOrderTransactionId"], "refund_partially")
    starter.command("reconcile", "orders", "--out", str(path := starter.folder / "orders.csv"))
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    (line,), (booked,) = (
        [row for row in rows if row["Key"] == order["id"]],
        starter.booked(order["orderNumber"]),
    )
    assert (line["Document"], line["Result"]) == (str(booked["DocNum"]), "exception")
    (total,) = [row["Target total"] for row in rows if row["Record"] == "Sum"]
    documents = [one for sold in starter.in_shopware("order") for one in starter.booked(sold["orderNumber"])]
    assert Decimal(total) == sum(one["DocTotal"] for one in documents)
