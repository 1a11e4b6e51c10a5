"""One turn of the feed that keeps the ERP's webhook subscription."""

import pytest

from tests.connectors.sending import using
from waybill.config.errors import RecordRejected
from waybill.connectors.service_layer.feeds import Subscription
from waybill.connectors.service_layer.settings import ServiceLayerConnection
from waybill.sandbox import Fault

SETTINGS = ServiceLayerConnection.model_construct(
    webhook_url="https://127.0.0.1/hooks/erp", webhook_secret="s"
)


@pytest.fixture
def site(site):
    """With a subscription that needs no handshake, as nothing listens."""
    site.erp.add(
        "EventSubscriptions", {"WebhookID": "ours", "WebhookURL": SETTINGS.webhook_url, "Handshake": "tNO"}
    )
    site.erp.faults.append(Fault(method="POST", match="Replay|Resume", status=204, times=None))
    return site


def turn(site, **topics):
    using(site, "erp", lambda connector: Subscription().take_turn(connector, SETTINGS, topics, None))


def events(site):
    return {tuple(one.values()) for one in site.erp.record("EventSubscriptions", "ours")["EventCollection"]}


def test_the_transaction_types_come_from_the_catalogue(site):
    catalogue = {"value": [{"BusinessObject": "Orders", "TransactionTypes": "Created,Updated,Cancelled"}]}
    site.erp.faults.append(Fault(match="GetEventCatalog", body=catalogue))
    with pytest.raises(RecordRejected, match="no such events for Items"):
        turn(site, Orders=["changed"], Items=["created"])
    assert events(site) == {("Orders", "Updated"), ("Orders", "Cancelled")}


@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_a_missing_authorization_is_named(site, method):
    refusal = {"error": {"code": "-6006", "message": "Not permitted"}}
    site.erp.faults.append(Fault(method=method, match="EventSubscriptions", status=403, body=refusal))
    with pytest.raises(RecordRejected, match="Webhook Manipulation") as failure:
        turn(site, Items=["created"])
    assert "FP 2602" not in str(failure.value)


def test_an_administrators_pause_holds_and_a_failed_delivery_is_replayed(site):
    def replays():
        return [request for request in site.erp.requests if request.path.endswith("Replay")]

    site.erp.update("EventSubscriptions", "ours", {"State": "Inactive"})
    failed = {"BusinessObject": "Items", "Status": "Failed"}
    site.erp.add("EventNotifications", failed | {"EventID": "old", "ReplayState": "Completed"})
    with pytest.raises(RecordRejected, match="somebody has paused it"):
        turn(site, Items=["created"])
    assert replays() == []
    site.erp.add("EventNotifications", failed | {"EventID": "new", "ReplayState": "None"})
    turn(site, Items=["created"])
    assert len(replays()) == 1
