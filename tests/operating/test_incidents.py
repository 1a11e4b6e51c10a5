"""An incident is new once, and again only after it has ended."""

import time

from tests.site import when
from waybill.operations.incidents import acknowledge_incidents, new_incidents
from waybill.sandbox import Fault
from waybill.state.events import Arrival, FeedProblem


def alerts(site, *, hours_later=0):
    """Each call opens the state anew, as after a restart."""
    now = time.time() + hours_later * 3600
    with site.workspace.access.held("alerts") as engine:
        incidents = new_incidents(engine, now)
        assert new_incidents(engine, now) == incidents  # until they are acknowledged
        acknowledge_incidents(engine, incidents)
        assert new_incidents(engine, now) == []
    return {incident.kind: incident.message for incident in incidents}


def test_many_cases_are_one_incident_and_failing_again_is_none(site):
    def run_rejecting(*codes):
        site.shop.reject = lambda _, article: "refused" if article["sku"] in codes else None
        site.run(force=True)
        return alerts(site)

    assert "has 2 new cases" in run_rejecting("A00001", "A00002")["new_case"]
    assert run_rejecting("A00001", "A00002") == {}
    assert "1 new case. A00003" in run_rejecting("A00002", "A00003")["new_case"]
    assert "1 new case. A00001" in run_rejecting("A00001", "A00002", "A00003")["new_case"]


def test_events_that_are_cut_off(site):
    site.workspace.activate()
    with site.workspace.access.held("a feed") as engine:
        engine.store.events.note_feeds([FeedProblem("erp", "subscription", "refused", time.time())])
    assert list(alerts(site)) == ["events_cut_off"]


def test_a_blocked_connection_but_not_a_paused_one(site):
    site.erp.password = "changed"
    for _ in range(2):
        site.run()
        assert list(alerts(site)) == ["connection_blocked"]
        site.workspace.pause("erp")
        assert alerts(site) == {}
        site.workspace.resume("erp")


def test_a_suspended_cleanup_that_is_suspended_again_is_the_same(site):
    site.route(source={"on_exit": "deactivate", "filter": [when("ItemName", "not_equals", "gone")]})
    site.run()
    for code in site.codes()[:20]:
        site.erp.update("Items", code, {"ItemName": "gone"})
    site.run(cleanup=True)
    assert "20 of 40" in alerts(site)["cleanup_suspended"]
    site.run(cleanup=True)
    assert alerts(site) == {}


def test_events_and_messages_are_overdue_after_four_hours(site):
    site.route("other")
    site.workspace.activate()
    with site.workspace.access.held("events") as engine:
        engine.store.events.receive([Arrival("items", "1", "Items", '"A00001"', "changed")])
    assert (alerts(site, hours_later=3), list(alerts(site, hours_later=5))) == ({}, ["backlog_overdue"])
    with site.workspace.access.held("messages") as engine:
        engine.store.route("other").inbox.receive({"m1": "{}"})
    assert '"other" has a backlog of 1' in alerts(site, hours_later=5)["backlog_overdue"]


def test_no_success_counts_from_the_first_failed_or_missed_run(site):
    site.settings(shop={"retries": 0}, alerts={"no_success_hours": 2})
    site.run()
    site.workspace.resume("items")
    assert alerts(site, hours_later=100) == {}  # nothing was due
    site.shop.faults.append(Fault(status=503, times=None))
    site.run(force=True)
    assert (alerts(site, hours_later=1), list(alerts(site, hours_later=3))) == ({}, ["no_success"])
    site.shop.faults.clear()
    site.route(triggers=[{"type": "schedule", "cron": "*/15 * * * *"}])
    site.run()
    assert (alerts(site, hours_later=1), list(alerts(site, hours_later=3))) == ({}, ["no_success"])


def test_a_notification_is_named_by_block_type_and_name(site):
    site.settings(alerts={"notify": ["slack-webhook/operations", "operations"]})
    (finding,) = site.workspace.validate()
    assert "not a Prefect block" in str(finding)
