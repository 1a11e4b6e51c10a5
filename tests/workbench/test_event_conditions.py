"""A trigger's `if` is judged as close to the event as the ERP allows, and a dropped event leaves a trace."""

import duckdb

from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, send, until_delivered, waiting
from tests.site import wait_until, when


def test_a_verdict_holds_while_the_event_waits_and_a_dropped_event_is_listed(site):
    site.settings(erp=SIGNED)
    site.route(triggers=[ON_CHANGE | {"object": "Items", "if": [when("U_WebShop", "equals", "Y")]}])
    released = {"object": "Orders", "fetch_key": "DocumentLines[0].ItemCode"}
    released["if"] = [when("BusinessPartner.CardName", "equals", "Released")]
    site.route("ordered", step={"path": "ordered/{{key}}"}, triggers=[ON_CHANGE | released])
    order = site.erp.records("Orders")[0]
    for code, flag in [("A00001", "Y"), ("A00002", "N")]:
        site.erp.update("Items", code, {"U_WebShop": flag})
    with listening(site) as served:  # the route is paused
        send(served, [event("A00001"), event("A00002"), event("gone")])
        wait_until(lambda: waiting(site).waiting == 1)
        for code, flag in [("A00001", "N"), ("A00002", "Y")]:
            site.erp.update("Items", code, {"U_WebShop": flag})
        assert site.shop.writes == []
        site.workspace.resume("items")
        until_delivered(site)
        assert site.written() == ["A00001"]

        site.workspace.resume("ordered")
        for name in ("On hold", "Released"):  # a linked record is read anew for each event
            assert not site.shop.records("ordered")
            site.erp.update("BusinessPartners", order["CardCode"], {"CardName": name})
            send(served, event(order["DocEntry"], "Orders"))
            until_delivered(site)
    assert list(site.shop.records("ordered")) == [order["DocumentLines"][0]["ItemCode"]]
    assert waiting(site).dropped == 2
    reasons = {one["key"]: one["reason"] for one in site.json("events", "dropped", "items")[1]["events"]}
    assert "did not meet the trigger's `if`" in reasons['"A00002"']
    assert "no longer exists" in reasons['"gone"']
    assert "gone" not in site.command("events", "dropped", "items", "--key", "A0").stdout


def test_the_query_for_procedures_names_those_that_do_not_exist(site):
    site.settings(erp={"outbox": True})
    site.route(triggers=[{"type": "event", "procedure": name} for name in ("THERE", "O'MISSING")])
    site.workspace.activate()
    catalogue = "CREATE SCHEMA sys; CREATE TABLE sys.procedures AS SELECT 'THERE' AS name"
    query = site.command("events", "sql", "check", "--database", "sqlserver").stdout
    assert [row[0] for row in duckdb.connect().execute(catalogue).execute(query).fetchall()] == ["O'MISSING"]
