"""What the spec says of a route's direction, of starting it, and of a run that has not begun."""

import asyncio

from waybill.console.questions import route_offers
from waybill.operations.status import status
from waybill.planning.request import RunRequest

HOOKED = {"connection": "shop", "origin": "queue", "message_id": "id", "key": "id"}


def test_a_dispatch_route_goes_the_way_of_its_routes_and_one_for_events_alone_has_no_start(site):
    site.settings(shop={"webhook_secret": "${SHOP_TOKEN}"})
    handed = {"connection": "shop", "origin": "dispatch", "key": "id"}
    step = {"id": "partner", "path": "BusinessPartners", "mappings": [{"to": "CardCode", "from": "id"}]}
    site.write("routes/partners.yaml", {"source": handed, "target": "erp", "steps": [step]})
    sorting = {"dispatch": {"rules": [{"to": "partners"}]}}
    site.write("routes/hooked.yaml", {"source": HOOKED, "triggers": [{"type": "event"}]} | sorting)
    site.write("routes/polled.yaml", {"source": HOOKED | {"endpoint": "events/pending"}} | sorting)
    site.workspace.activate()
    directions = {route.route: route.direction for route in site.workspace.status().routes}
    assert directions == {"items": "export", "partners": "import", "hooked": "import", "polled": "import"}
    offers = [site.workspace.access.call(route_offers, name) for name in ("hooked", "polled")]
    assert [(one.full, one.queue) for one in offers] == [(False, False), (False, True)]


def test_a_run_is_pending_until_its_first_stage_begins(site):
    site.workspace.activate()

    async def statuses(engine):
        run, seen = engine.live.start("items", RunRequest()), []
        while not run.task.done():
            seen += [
                one.status for one in status(engine, "items").routes[0].running if one.status not in seen
            ]
            await asyncio.sleep(0 if "running" not in seen else 0.1)
        return seen

    assert site.workspace.access.call(statuses) == ["pending", "running"]
