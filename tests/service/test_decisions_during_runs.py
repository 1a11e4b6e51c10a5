"""What a person activates, pauses, dismisses or retries while runs and events go on."""

import time

import pytest

from tests.delivery.orders import QUEUE, booked, order_step, place
from tests.delivery.test_dispatch import HANDED, dispatching
from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, send, until_delivered
from tests.service.serving import serving
from tests.service.test_service import start
from tests.site import counts, wait_until, when
from waybill import ConfigError
from waybill.planning.request import RunRequest
from waybill.sandbox import Fault

SALES = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "id"}
LINES = [{"sku": "A00001", "quantity": 1}]


def idle(site):
    wait_until(lambda: not any(route.running for route in site.workspace.status().routes), 60)


EVENT = [{"to": "event", "from": "EventType"}]


def scope(op):
    return {"on_exit": "deactivate", "filter": [when("ItemName", op, "OUT")]}


def test_moving_a_supplied_routes_state_under_its_dispatcher_doubles_no_order(site):
    dispatching(site)
    place(site, 1, type="order")
    with serving(site):
        site.workspace.route("inbound").run()
        place(site, 1, type="order")  # another message about the same order
        site.shop.faults.append(slow := Fault(method="GET", match="pending", hang=3))
        start(site, RunRequest("queue"), "inbound")
        wait_until(lambda: slow.fired)
        (site.folder / "routes/orders.yaml").rename(site.folder / "routes/sales.yaml")
        inbound = site.folder / "routes/inbound.yaml"
        inbound.write_text(inbound.read_text().replace('"orders"', '"sales"'))
        with pytest.raises(ConfigError, match='"inbound" is running'):
            site.workspace.activate(move_state={"orders": "sales"})
        idle(site)
    assert booked(site) == {"W1": 1}


def test_a_retry_of_a_stored_message_never_follows_a_newer_one(site):
    rows = [{"to": "number", "from": "number", "key": True}, {"to": "note", "from": "note"}]
    step = {"id": "note", "path": "notes/{{key}}", "mappings": rows}
    site.write("routes/notes.yaml", {"source": QUEUE, "target": "shop", "steps": [step]})
    with serving(site):
        route = site.workspace.route("notes")
        place(site, 1, note="older")
        site.shop.faults.append(Fault(method="PUT", status=422))
        assert counts(route.run()) == {"clarification": 1}
        place(site, 1, note="newest")
        site.shop.faults.append(slow := Fault(method="PUT", hang=2))
        start(site, RunRequest("queue"), "notes")
        wait_until(lambda: slow.fired)
        route.retry("W1")
        idle(site)
    assert site.shop.records("notes")["W1"]["note"] == "newest"


def test_an_event_leaves_a_dismissed_record_alone_until_it_changes(site):
    site.settings(shop=SIGNED)
    site.erp.clear("Orders")
    site.shop.put("sales", "1", {"id": "1", "number": "W1", "lines": LINES})
    site.write(
        "routes/orders.yaml",
        {"source": SALES, "target": "erp", "steps": [order_step()], "triggers": [ON_CHANGE]},
    )
    with listening(site, "orders") as served:
        route = site.workspace.route("orders")
        site.erp.faults.append(Fault(method="POST", match="Orders", status=400))
        assert counts(route.run()) == {"clarification": 1}
        route.dismiss("1")
        assert counts(route.run()) == {"skipped": 1}
        send(served, event("1", "sales"), "shop")
        until_delivered(site)
    assert booked(site) == {}


def test_an_order_handed_to_a_paused_route_goes_when_that_is_resumed(site):
    site.settings(shop=SIGNED)
    site.erp.clear("Orders")
    source = {"connection": "shop", "origin": "queue", "message_id": "id", "key": "number"}
    rules = [{"to": "orders"}]
    site.write(
        "routes/inbound.yaml",
        {"source": source, "dispatch": {"rules": rules}, "triggers": [{"type": "event"}]},
    )
    site.write("routes/orders.yaml", {"source": HANDED, "target": "erp", "steps": [order_step()]})
    with listening(site, "inbound") as served:
        send(served, {"id": "m1", "number": "W1", "lines": LINES}, "shop")
        wait_until(lambda: site.workspace.history("inbound"))
        idle(site)
        site.workspace.resume("orders")
        wait_until(lambda: booked(site))
    assert booked(site) == {"W1": 1}


def test_a_refused_login_does_not_end_a_pause_on_purpose(site):
    site.erp.password = "changed"
    with serving(site):
        site.erp.faults.append(slow := Fault(match="Login", hang=1.5))
        start(site, RunRequest("full"))
        wait_until(lambda: slow.fired)
        site.workspace.pause("erp")
        idle(site)
        site.write(".env", f"ERP_PASSWORD=changed\nSHOP_TOKEN={site.shop.token}")
        site.workspace.route("items").run()
    assert site.articles() == {}


def test_a_new_route_under_a_removed_routes_id_is_paused(site):
    site.settings(erp=SIGNED)
    site.route("other")
    with listening(site, "other") as served:
        site.workspace.route("other").run()
        (site.folder / "routes/other.yaml").unlink()
        site.workspace.activate(reset_state=["other"])
        site.route("other", step={"path": "fresh/{{key}}"}, triggers=[ON_CHANGE])
        site.workspace.activate()
        send(served, event("A00001"))
        time.sleep(2)
    assert site.shop.records("fresh") == {}


def test_a_cleanup_does_not_deactivate_what_the_active_snapshot_has_just_sent(site):
    site.settings(erp=SIGNED)
    site.erp.update("Items", "A00001", {"ItemName": "OUT"})
    site.route(source=scope("not_starts_with"), rows=EVENT, triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        site.shop.faults.append(slow := Fault(method="PUT", hang=4))
        start(site, RunRequest("full", cleanup=True))
        wait_until(lambda: slow.fired)
        site.route(source={"on_exit": "deactivate"}, rows=EVENT, triggers=[ON_CHANGE])  # no filter now
        site.workspace.activate()
        send(served, event("A00001"))
        until_delivered(site)
        assert site.articles()["A00001"]["event"] == "Create"
        idle(site)
    assert site.articles()["A00001"]["event"] == "Create"
