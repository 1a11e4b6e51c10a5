import pytest

from tests.delivery.orders import QUEUE, booked, import_orders, order_step, place
from tests.site import counts, when
from waybill.sandbox import Fault
from waybill.state.inbox import Inbox

NOTES = {
    "id": "note",
    "path": "notes/{{key}}",
    "mappings": [{"to": "id", "from": "number", "key": True}, {"to": "note", "from": "note"}],
}


@pytest.fixture
def site(site):
    import_orders(site, order_step(find=False))
    return site


def test_a_run_polls_until_nothing_new_comes_and_takes_each_message_once(site):
    site.shop.page_size = 5
    messages = [place(site, number) for number in range(12)]
    assert (site.run("orders").type, len(booked(site)), site.shop.pending("events")) == ("queue", 12, [])
    assert site.shop.writes[0].json() == {"id": messages[0]}
    for message in messages[:7]:  # more than a page of repeats, with a new message behind them
        site.shop.redeliver("events", message)
    place(site, 12)
    assert (counts(site.run("orders")), site.shop.pending("events")) == ({"succeeded": 1}, [])
    assert max(booked(site).values()) == 1


def test_nothing_is_acknowledged_that_could_not_be_stored(site, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    place(site, 1)
    monkeypatch.setattr(Inbox, "receive", full_disk)
    with pytest.raises(OSError, match="No space"):
        site.run("orders")
    assert len(site.shop.pending("events")) == 1


def test_a_failed_acknowledgment_is_reported_and_the_message_still_goes_once(site):
    place(site, 1)
    site.shop.faults.append(Fault(match="confirm", status=400))
    assert "acknowledging it failed" in site.run("orders").reason
    assert (site.run("orders").status, booked(site), site.shop.pending("events")) == (
        "skipped",
        {"W1": 1},
        [],
    )


def test_a_maximum_leaves_the_rest_in_the_queue(site):
    for number in range(5):
        place(site, number)
    assert (counts(site.run("orders", max=3)), len(site.shop.pending("events"))) == ({"succeeded": 3}, 2)
    assert "for queues only" in site.command("run", "items", "--max", "3").stderr


def test_a_refused_login_with_50_jobs_waiting_blocks_the_connection_and_loses_none(site):
    site.workspace.fields()
    for number in range(50):
        place(site, number)
    right, site.erp.password, site.erp.logins = site.erp.password, "changed", 0
    assert counts(site.run("orders")) == {"blocked": 50}
    assert "is blocked" in site.run("orders").reason
    assert "blocked" in site.workspace.status("orders").routes[0].connection_holds["erp"]
    assert (site.erp.logins, right in site.stored_text()) == (1, False)
    site.write(".env", f"ERP_PASSWORD=changed\nSHOP_TOKEN={site.shop.token}")
    assert (counts(site.run("orders")), len(booked(site))) == ({"succeeded": 50}, 50)


def test_a_paused_connection_lets_no_run_through(site):
    place(site, 1)
    site.workspace.activate()
    assert site.command("pause", "erp").exit_code == 0
    assert ("is paused" in site.run("orders").reason, site.erp.requests) == (True, [])
    site.command("resume", "erp")
    assert counts(site.run("orders")) == {"succeeded": 1}


def test_the_messages_of_one_key_keep_their_order_through_an_outage(site):
    site.settings(shop={"retries": 0})
    site.write("routes/orders.yaml", {"source": QUEUE, "target": "shop", "steps": [NOTES]})
    for note in "abc":
        place(site, 1, note=note)
    site.shop.faults.append(Fault(method="PUT", status=503))
    assert counts(site.run("orders")) == {"blocked": 3}
    site.run("orders")
    assert [request.json()["note"] for request in site.shop.writes] == list("abc")


def test_a_message_without_an_id_gets_a_case_and_stops_nothing(site):
    site.shop.faults.append(Fault(match="pending", status=200, body={"items": [{"number": "W9"}]}))
    place(site, 1)
    assert counts(site.run("orders")) == {"clarification": 1, "succeeded": 1}


def test_a_dry_run_takes_nothing_from_the_queue(site):
    place(site, 1)
    report = site.run("orders", dry_run=True)
    assert (report.dry_run.created, site.shop.writes, site.erp.writes) == (1, [], [])


def test_a_record_waits_for_another_routes_key_and_goes_on_by_itself(site):
    customer = {"from": "email", "transform": [{"source_key": "customers"}]}
    import_orders(site, order_step(customer, find=False))
    step = {"path": "buyers/{{key}}", "mappings": [{"to": "email", "from": "EmailAddress", "key": True}]}
    site.route(
        "customers",
        source={"endpoint": "BusinessPartners", "filter": [when("CardCode", "equals", "C10002")]},
        step=step,
    )
    site.erp.update("BusinessPartners", "C10002", {"EmailAddress": "buyer1@example.com"})
    place(site, 1)
    assert (counts(site.run("orders")), site.workspace.cases()) == ({"blocked": 1}, [])
    site.run("customers")
    assert counts(site.run("orders")) == {"succeeded": 1}
    assert site.erp.records("Orders")[0]["CardCode"] == "C10002"


def test_an_import_looks_additional_data_up_in_the_erp(site):
    site.erp.update("BusinessPartners", "C10003", {"EmailAddress": "buyer1@example.com"})
    buyer = {
        "name": "Buyer",
        "object": "BusinessPartners",
        "fields": ["CardCode"],
        "where": [when("EmailAddress", "equals", {"from": "email"})],
    }
    import_orders(site, order_step({"from": "Enrichments.Buyer[0].CardCode"}), additional_data=[buyer])
    place(site, 1)
    site.run("orders")
    assert site.erp.records("Orders")[0]["CardCode"] == "C10003"
