"""Hooks that mix events with other messages, or name no possible record."""

from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, event, listening, send, until_delivered
from tests.site import when


def test_good_events_are_not_dropped_with_a_200_beside_a_queue_route(site):
    site.settings(erp=SIGNED)
    site.route(triggers=[ON_CHANGE])
    source = {"connection": "erp", "origin": "queue", "endpoint": None, "message_id": "id", "key": "ItemCode"}
    site.route("pushed", source=source, triggers=[{"type": "event", "if": [when("type", "equals", "push")]}])
    with listening(site) as served:
        body = [event("A00001"), {"id": "m1", "type": "push", "ItemCode": "P1"}]
        answer = served.post("/hooks/erp", SECRET, json=body)
    assert answer.json() == {"stored": 2, "repeats": 0}


def test_an_event_with_an_impossible_key_opens_no_case(site):
    site.settings(erp=SIGNED)
    step = {"path": "orders/{{key}}", "mappings": [{"to": "id", "from": "DocEntry", "key": True}]}
    site.route(source={"endpoint": "Orders"}, step=step, triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        send(served, event("no number", "Orders"))
        until_delivered(site)
        assert [case.key for case in site.workspace.cases()] == []
