"""The ERP's own ways of reporting: a webhook subscription, and the outbox table."""

from tests.events.hooking import (
    ON_CHANGE,
    SECRET,
    SIGNED,
    listening,
    name_in_shop,
    overview,
    rename,
    until_delivered,
)
from tests.site import wait_until, when
from waybill.sandbox import Fault

OUTBOX = "U_WAYBILL_EVENTS"
ORDER = {"id": "order", "path": "orders/{{key}}", "mappings": [{"to": "id", "from": "DocEntry", "key": True}]}


def route_prices(site):
    rows = [{"to": "sku", "from": "ItemCode", "key": True}, {"to": "price", "from": "Price"}]
    step = {"path": "prices/{{key}}", "mappings": rows}
    site.route("prices", source={"endpoint": "SpecialPrices"}, step=step, triggers=[ON_CHANGE])


def change_a_price(site):
    price = site.erp.records("SpecialPrices")[0]
    site.erp.update("SpecialPrices", (price["ItemCode"], price["CardCode"]), {"Price": 77})
    return {price["ItemCode"]: {"sku": price["ItemCode"], "price": 77}}


def topics(site):
    rows = site.erp.records("EventSubscriptions")
    return {tuple(one.values()) for row in rows for one in row["EventCollection"]}


def test_the_subscription_follows_the_routes_and_is_replayed_after_an_outage(site):
    site.erp.webhook_retries = 0
    site.route(triggers=[ON_CHANGE])
    with listening(site, "items") as served:
        site.settings(erp=SIGNED | {"webhook_url": f"{served.url}/hooks/erp"})
        site.workspace.activate()
        assert "must use HTTPS" in wait_until(lambda: overview(site).problems)[0].reason
        listed = site.command("events", "list")
        assert (listed.exit_code, "must use HTTPS" in listed.output) == (1, True)

        site.erp.allow_http_webhooks = True
        wait_until(lambda: not overview(site).problems)
        assert topics(site) == {("Items", "Created"), ("Items", "Updated")}
        rename(site, "A/B", "by webhook")
        wait_until(lambda: name_in_shop(site, "A/B") == "by webhook")

        site.route(triggers=[{"type": "event", "operations": ["changed"]}])
        route_prices(site)
        site.route("orders", source={"endpoint": "Orders"}, triggers=[ON_CHANGE], steps=[ORDER])
        site.workspace.activate()
        site.command("resume", "prices")
        wait_until(lambda: ("Orders", "Cancelled") in topics(site))
        assert ("Items", "Created") not in topics(site)

        served.kill()
        expected = change_a_price(site)
        wait_until(lambda: site.erp.records("EventSubscriptions")[0]["State"] == "Inactive")
        served.start()
        wait_until(lambda: site.shop.records("prices") == expected)

        for route in ("prices", "orders"):
            (site.folder / f"routes/{route}.yaml").unlink()
        site.route()
        site.workspace.activate(keep_state=["prices"])
        wait_until(lambda: not site.erp.records("EventSubscriptions"))
    assert SECRET not in site.stored_text() + served.log.read_text()


def test_the_outbox_serves_an_older_release_and_custom_procedures(site):
    site.erp.webhooks, site.erp.outbox = False, True
    hooks = SIGNED | {"webhook_url": "https://127.0.0.1/hooks/erp"}
    site.settings(erp=hooks | {"outbox": True, "outbox_interval": 0.05, "retries": 0})
    site.route(triggers=[ON_CHANGE])
    route_prices(site)
    groups = {"path": "groups/{{key}}", "mappings": [{"to": "id", "from": "Number", "key": True}]}
    site.route("groups", source={"endpoint": "ItemGroups"}, step=groups, triggers=[ON_CHANGE])
    site.route(
        "custom",
        source={"filter": [when("ItemCode", "equals", "none")]},
        step={"path": "custom/{{key}}"},
        triggers=[{"type": "event", "procedure": "ITEM_EVENTS"}],
    )
    site.erp.faults.append(Fault(status=500, method="DELETE"))
    with listening(site, "items", "prices", "groups", "custom"):
        rename(site, "A00001", "by outbox")
        expected = change_a_price(site)
        site.erp.update("ItemGroups", 100, {"GroupName": "Renamed"})
        wait_until(lambda: not site.erp.records(OUTBOX))
        row = {"U_Object": "4", "U_Operation": "U", "U_KeyNames": "ItemCode"}
        site.erp.add(OUTBOX, row | {"Code": 900, "U_KeyValues": "A00002", "U_Route": "custom"})
        site.erp.add(OUTBOX, row | {"Code": 901})
        wait_until(lambda: not site.erp.records(OUTBOX))
        site.erp.add(OUTBOX, row | {"Code": 1, "U_KeyValues": "A00003"})  # committed late
        wait_until(lambda: not site.erp.records(OUTBOX))
        until_delivered(site)
        wait_until(lambda: [one.feed for one in overview(site).problems] == ["subscription"])
        assert "FP 2602" in overview(site).problems[0].reason
    assert (sorted(site.articles()), name_in_shop(site, "A00001")) == (["A00001", "A00003"], "by outbox")
    assert site.shop.records("prices") == expected
    assert (list(site.shop.records("groups")), list(site.shop.records("custom"))) == (["100"], ["A00002"])
