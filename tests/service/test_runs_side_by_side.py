"""Runs of one service that meet at the same record of the target."""

import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, order_step
from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, send, until_delivered
from tests.service.serving import serving
from tests.service.test_service import start
from tests.site import counts, wait_until, when
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault

SALES = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "id"}
LINES = [{"sku": "A00001", "quantity": 1}]


def idle(site):
    wait_until(lambda: not any(route.running for route in site.workspace.status().routes), 60)


def test_a_document_that_a_run_beside_has_just_created_is_not_adopted_for_another_record(site):
    site.erp.clear("Orders")
    for key, number in [("1", "W1"), ("2", "W1"), ("3", "W3")]:
        site.shop.put("sales", key, {"id": key, "number": number, "lines": LINES, "note": key})
    site.write("routes/orders.yaml", {"source": SALES, "target": "erp", "steps": [order_step()]})
    with serving(site):
        site.erp.faults.append(Fault(method="GET", match="W3", hang=4))
        site.erp.faults.append(slow := Fault(method="POST", match="Orders", hang=1.3))
        start(site, RunRequest("event", keys=("1", "3")), "orders")
        wait_until(lambda: slow.fired)
        start(site, RunRequest("event", keys=("2",)), "orders")
        idle(site)
        assert (booked(site), [case.key for case in site.workspace.cases()]) == ({"W1": 1, "W3": 1}, ["2"])


def lose_the_answer_to_a_new_buyer(site, shop=None):
    """Two sales of one buyer, whose customer record the ERP commits only after a 504 and a failed find."""
    site.settings(erp={"retries": 0, "settle": 60}, shop=shop)
    site.erp.clear("Orders")
    buyer = {"company": "Buyer", "email": "buyer1@example.com", "street": "Dock Road 1", "lines": LINES}
    for key in "12":
        site.shop.put("sales", key, {"id": key, "number": f"W{key}"} | buyer)
    site.erp.faults.append(Fault(method="POST", match="BusinessPartners", status=504, commit_after=4))
    site.erp.faults.append(Fault(method="GET", match="BusinessPartners", status=503, skip=1))
    steps = [CUSTOMER, order_step({"from": "Steps.customer.CardCode"})]
    return {"source": SALES, "target": "erp", "steps": steps}


def test_a_customer_in_doubt_is_not_created_again_by_the_next_events_run(site):
    site.write("routes/orders.yaml", lose_the_answer_to_a_new_buyer(site, SIGNED) | {"triggers": [ON_CHANGE]})
    with listening(site, "orders") as served:
        send(served, event("1", "sales"), "shop")
        wait_until(site.workspace.cases)
        send(served, event("2", "sales"), "shop")
        wait_until(lambda: site.workspace.history("orders", key="2"))
        wait_until(lambda: buyers(site))
        idle(site)
        site.workspace.route("orders").run()
        wait_until(lambda: booked(site) == {"W1": 1, "W2": 1})
    assert len(buyers(site)) == 1


@pytest.mark.parametrize("next_route", ["orders", "other"])
def test_a_customer_in_doubt_is_not_created_again_after_a_restart(site, next_route):
    route = lose_the_answer_to_a_new_buyer(site)
    site.write("routes/orders.yaml", route)
    site.write("routes/other.yaml", route)
    site.workspace.activate()
    assert counts(site.workspace.route("orders").transfer("1")) == {"clarification": 1}
    assert counts(site.workspace.route(next_route).transfer("2")) == {"blocked": 1}
    wait_until(lambda: buyers(site))
    site.run("orders")
    assert (len(buyers(site)), booked(site)) == (1, {"W1": 1, "W2": 1})


@pytest.mark.parametrize("first", ["cleanup", "takeover"])
def test_a_cleanup_does_not_deactivate_a_record_that_another_route_takes_over_meanwhile(site, first):
    def scope(operator):
        return {"on_exit": "deactivate", "filter": [when("ItemName", operator, "OUT")]}

    rows = [{"to": "event", "from": "EventType"}]
    site.settings(erp=SIGNED)
    site.route(source=scope("not_starts_with"), rows=rows)
    site.route("outlet", source=scope("starts_with"), rows=rows, triggers=[ON_CHANGE])
    with listening(site, "outlet") as served:
        site.workspace.route("items").run()
        site.erp.update("Items", "A00001", {"ItemName": "OUT"})
        # The first request is slow: a Delete to arrive, a takeover to be answered.
        site.shop.faults.append(
            slow := Fault(method="PUT", match="A00001", hang=2, after_commit=first == "takeover")
        )
        actions = {
            "cleanup": lambda: start(site, RunRequest("full", cleanup=True)),
            "takeover": lambda: send(served, event("A00001")),
        }
        actions.pop(first)()
        wait_until(lambda: slow.fired)
        actions.popitem()[1]()
        until_delivered(site)
        idle(site)
    assert site.articles()["A00001"]["event"] == "Create"


def test_a_forced_run_sends_a_record_that_an_event_names_meanwhile(site):
    site.settings(erp=SIGNED, shop={"concurrency": 1})
    site.route(triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        site.workspace.route("items").run()
        last = site.shop.writes[-1].json()["sku"]
        site.shop.requests.clear()
        site.shop.faults.append(slow := Fault(method="PUT", hang=2))
        start(site, RunRequest("full", force=True))
        wait_until(lambda: slow.fired)
        send(served, event(last))
        until_delivered(site)
        idle(site)
    assert site.written() == site.codes()
