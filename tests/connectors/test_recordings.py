"""Answers of a real Service Layer, read in place and played back over a socket."""

import json
from decimal import Decimal

import pytest

from tests.site import counts, shared
from waybill.config.errors import RecordConflict, RecordNotFound, RecordRejected, TryLater
from waybill.connectors.answers import Unauthorized
from waybill.connectors.protocols import Answer
from waybill.connectors.service_layer.errors import TryNewSession, failure, read_error
from waybill.sandbox import Fault

REACTIONS = {
    "no or expired session": Unauthorized,
    "wrong password": Unauthorized,
    "unknown company": Unauthorized,
    "of a missing key": RecordNotFound,
    "duplicate business partner": RecordRejected,
    "DELETE of an order": RecordRejected,
    "unknown property": RecordRejected,
    "in $filter": RecordRejected,
    "missing CardCode": RecordRejected,
    "stale If-Match": RecordConflict,
    "commit failed": TryNewSession,
    "parallel logins": TryLater,
    "deadlock": TryLater,
}


def recorded(name):
    return shared(f"data/service-layer/{name}").read_bytes()


def play(site, endpoint, page, metadata="metadata-v2.xml"):
    site.erp.faults += [
        Fault(match="metadata", status=200, body=recorded(metadata)),
        Fault(match=f"/{endpoint}", status=200, body=page),
    ]


def test_every_recorded_error_gets_its_reaction():
    cases = json.loads(recorded("errors.json"))
    assert len(cases) == 22
    for case in cases:
        (reaction,) = [kind for words, kind in REACTIONS.items() if words in case["case"]]
        sent = case["body"]["error"]
        text = sent["message"]["value"] if isinstance(sent["message"], dict) else sent["message"]
        for status in [case["status"]] if case["status"] else [400, 500]:
            answer = Answer(status, {}, json.dumps(case["body"]).encode())
            error = failure(answer)
            assert (type(error), error.maybe_applied) == (reaction, False), case["case"]
            assert read_error(answer) == (str(sent["code"]), text)


@pytest.mark.parametrize(
    ("status", "body", "reaction", "text"),
    [
        (404, b"<html><h1>Not Found</h1></html>", RecordRejected, "HTTP 404: Not Found"),
        (502, b"<html>Proxy Error</html>", TryLater, "HTTP 502: Proxy Error"),
        (400, b"\xff\xfe", RecordRejected, "HTTP 400"),
        (400, b'{"error": "text"}', RecordRejected, "text"),
        (500, b"", TryLater, "HTTP 500"),
    ],
)
def test_errors_of_no_known_shape(status, body, reaction, text):
    error = failure(Answer(status, {}, body))
    assert type(error) is reaction
    assert text in str(error)


@pytest.mark.parametrize("metadata", ["metadata-v1.xml", "metadata-v2.xml"])
def test_recorded_items_arrive_with_exact_values(site, metadata):
    items = json.loads(recorded("v2-items-top5.json"), parse_float=Decimal)["value"]
    play(site, "Items", recorded("v2-items-top5.json"), metadata)
    site.erp.faults.append(Fault(match="Login", status=200, body=recorded("v2-login.json")))
    price_rows = [{"to": "list", "from": "PriceList"}, {"to": "net", "from": "Price", "empty": "write_null"}]
    site.route(
        rows=[
            {"to": "stock", "from": "ItemWarehouseInfoCollection[*].InStock", "aggregate": "sum"},
            {"to": "average", "from": "MovingAveragePrice"},
            {"list": "prices", "from": "ItemPrices[*]", "mappings": price_rows},
        ]
    )
    assert counts(site.run()) == {"succeeded": 5}
    assert site.articles() == {
        item["ItemCode"]: {
            "sku": item["ItemCode"],
            "name": item["ItemName"],
            "stock": sum(row["InStock"] for row in item["ItemWarehouseInfoCollection"]),
            "average": item["MovingAveragePrice"],
            "prices": [{"list": row["PriceList"], "net": row["Price"]} for row in item["ItemPrices"]],
        }
        for item in items
    }


@pytest.mark.parametrize(
    ("name", "endpoint", "key"),
    [
        ("v2-item.json", "Items", "ItemCode"),
        ("v2-business-partner-created.json", "BusinessPartners", "CardCode"),
    ],
)
def test_a_whole_recorded_record_survives_digit_for_digit(site, name, endpoint, key):
    play(site, endpoint, b'{"value": [' + recorded(name) + b"]}")
    rows = [{"to": "id", "from": key, "key": True}, {"to": "all", "from": "OriginalPayload"}]
    site.route(source={"endpoint": endpoint}, step={"mappings": rows})
    site.run()
    (write,) = site.shop.writes
    assert json.loads(write.body, parse_float=str)["all"] == json.loads(recorded(name), parse_float=str)
    assert not any("$select" in request.target for request in site.erp.requests)
    (job,) = site.workspace.history(details=True)
    assert job.source == json.loads(recorded(name), parse_float=Decimal)
