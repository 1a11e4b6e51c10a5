import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, import_orders, order_step, place
from tests.site import counts, when
from waybill.sandbox import Fault

CREATE = {"method": "POST", "match": "/Orders$"}


@pytest.fixture
def site(site):
    site.settings(erp={"settle": 0.4, "retries": 1})
    import_orders(site)
    return site


def posts(site, entity_set="Orders"):
    return [request for request in site.erp.writes if request.target.endswith(entity_set)]


def existing(site, number, **changes):
    return site.erp.add("Orders", {"CardCode": "C10001", "NumAtCard": number} | changes)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("metadata", [True, False])
def test_two_orders_of_one_new_buyer_make_one_customer(site, version, metadata):
    site.settings(erp={"url": site.erp.url(version)})
    site.erp.delay = 0.01
    if not metadata:
        site.erp.faults.append(Fault(match="metadata", status=404, times=None))
    for number in range(6):
        place(site, number, buyer=number % 2)
    assert counts(site.run("orders")) == {"succeeded": 6}
    assert len(buyers(site)) == 2
    assert {order["CardCode"] for order in site.erp.records("Orders")} == {
        buyer["CardCode"] for buyer in buyers(site)
    }
    entry = next(order["DocEntry"] for order in site.erp.records("Orders") if order["NumAtCard"] == "W3")
    (job,) = site.workspace.history("orders", key=str(entry), details=True)
    assert (job.key, job.event_type, job.snapshot, job.source["number"]) == ("W3", "Change", 1, "W3")


@pytest.mark.parametrize(
    "fault",
    [
        {"drop": True, "after_commit": True},
        {"status": 502, "after_commit": True},
        {"status": 502, "commit_after": 0.2},
        {"status": 502},
        {"status": 500},
    ],
)
def test_a_lost_answer_gives_exactly_one_order_also_after_the_next_run(site, fault):
    message = place(site, 1)
    site.erp.faults.append(Fault(**CREATE, **fault))
    assert counts(site.run("orders")) == {"succeeded": 1}
    site.shop.redeliver("events", message)
    place(site, 1)
    assert counts(site.run("orders")) == {"skipped": 1}
    assert booked(site) == {"W1": 1}


def test_a_resend_waits_for_the_settling_time_and_holds_no_other_order_up(site):
    site.settings(erp={"settle": 1, "concurrency": 1})
    import_orders(site, order_step())
    place(site, 1), place(site, 2)
    site.erp.faults.append(Fault(**CREATE, status=502))
    site.run("orders")
    lost, other, again = posts(site)
    assert [request.json()["NumAtCard"] for request in (lost, other, again)] == ["W1", "W2", "W1"]
    assert again.at - lost.at >= 1


def test_when_find_fails_the_outcome_is_unknown_until_it_works_again(site):
    place(site, 1)
    site.erp.faults += [
        Fault(**CREATE, status=502, after_commit=True),
        Fault(match=r"Orders\?", skip=1, times=None, status=500),
    ]
    report = site.run("orders")
    assert (counts(report), "unknown whether" in report.problems[0].reason) == ({"clarification": 1}, True)
    site.erp.faults.clear()
    assert (counts(site.run("orders")), booked(site), site.workspace.cases()) == (
        {"succeeded": 1},
        {"W1": 1},
        [],
    )


def test_a_find_that_could_not_see_our_order_never_leads_to_a_resend(site):
    import_orders(
        site, order_step(find=False) | {"find": [when("U_ShopOrderId", "equals", {"from": "number"})]}
    )
    place(site, 1)
    site.erp.faults.append(Fault(**CREATE, status=502, after_commit=True))
    assert "would not recognise it" in site.run("orders").problems[0].reason
    site.run("orders")
    assert booked(site) == {"W1": 1}


def test_one_hit_is_adopted_and_a_cancelled_document_does_not_count(site):
    adopted = existing(site, "W1")
    existing(site, "W2", Cancelled="tYES")
    place(site, 1), place(site, 2)
    assert counts(site.run("orders")) == {"succeeded": 2}
    assert booked(site) == {"W1": 1, "W2": 2}
    assert site.workspace.history(key="W1")[0].target_key == str(adopted["DocEntry"])


def test_an_empty_operand_and_several_hits_open_cases(site):
    first, second = existing(site, "W1"), existing(site, "W1")
    place(site, 1), place(site, 2, email="")
    reasons = {job.key: job.reason for job in site.run("orders").problems}
    assert reasons["W1"].endswith(f"several records: {first['DocEntry']}, {second['DocEntry']}")
    assert "email is empty" in reasons["W2"]
    assert site.command("cases", "resolve", "orders", "W1", "--key", str(second["DocEntry"])).exit_code == 0
    assert (posts(site), [case.key for case in site.workspace.cases()]) == ([], ["W2"])


def test_a_document_that_is_recorded_for_another_record_opens_a_case(site):
    import_orders(site, order_step(find=False) | {"find": [when("Comments", "equals", {"from": "note"})]})
    place(site, 1, note="same"), place(site, 2, note="same")
    report = site.run("orders")
    assert (booked(site), 'already recorded for "W1"' in report.problems[0].reason) == ({"W1": 1}, True)


def test_step_two_reuses_step_ones_response_after_a_429_or_a_case(site):
    import_orders(site, CUSTOMER | {"find": []}, order_step({"from": "Steps.customer.CardCode"}, find=False))
    place(site, 1)
    site.erp.faults += [Fault(**CREATE, status=429), Fault(**CREATE, skip=1, status=400)]
    assert counts(site.run("orders")) == {"clarification": 1}
    assert counts(site.workspace.route("orders").retry("W1")) == {"succeeded": 1}
    (buyer,) = buyers(site)
    assert [order["CardCode"] for order in site.erp.records("Orders")] == [buyer["CardCode"]]


@pytest.mark.parametrize("find", [True, False])
def test_a_draft_awaits_approval_and_is_never_posted_again(site, find):
    import_orders(site, order_step(find=find))
    site.erp.needs_approval = lambda _: True
    place(site, 1)
    report = site.run("orders")
    assert (counts(report), "Drafts(" in report.problems[0].reason) == ({"review": 1}, True)
    place(site, 1)
    site.run("orders")
    site.command("cases", "retry", "orders", "--all")
    (draft,) = site.erp.records("Drafts")
    place(site, 1)
    site.erp.approve(draft["DocEntry"])
    site.run("orders")
    assert (booked(site), len(site.workspace.cases())) == ({"W1": 1}, 0 if find else 1)


@pytest.mark.parametrize("find", [True, False])
def test_past_the_time_limit_the_outcome_is_unknown(site, find):
    import_orders(site, order_step(find=find), time_limit=0.3)
    place(site, 1)
    site.erp.faults.append(Fault(**CREATE, hang=0.6))
    (case,) = site.run("orders").problems
    assert ("unknown whether" in case.reason, "time limit" in case.reason, len(posts(site))) == (
        True,
        True,
        1,
    )


@pytest.mark.parametrize("find_at", [{}, {"find_at": "articles?sku={{ItemCode}}"}])
def test_find_in_a_rest_shop_adopts_and_updates(site, find_at):
    site.settings(shop={"settle": 0})
    site.shop.put("articles", 7, {"id": 7, "sku": "A00001", "name": "old"})
    rows = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
    step = {"path": "articles", "mappings": rows, "key": {"source": "response", "path": "$.id"}}
    site.route(step=step | {"find": [when("sku", "equals", {"from": "ItemCode"})]} | find_at)
    site.shop.faults.append(Fault(method="POST", status=502, after_commit=True, times=2))
    assert counts(site.run()) == {"succeeded": 40}
    assert sorted(article["sku"] for article in site.articles().values()) == site.codes()
    assert site.articles()["7"]["name"] == site.erp.record("Items", "A00001")["ItemName"]


def test_a_dry_run_shows_what_find_would_adopt(site):
    site.erp.update("BusinessPartners", "C10002", {"EmailAddress": "buyer1@example.com"})
    existing(site, "W2")
    place(site, 1), place(site, 2)
    found = site.run("orders", dry_run=True).dry_run
    assert (found.created, found.adopted, site.erp.writes) == (1, 1, [])
    (order,) = [one for one in found.differences if (one.key, one.step) == ("W1", "order")]
    assert order.fields[0].after == "C10002"
    assert "adopt 1" in site.command("run", "orders", "--dry-run").output
