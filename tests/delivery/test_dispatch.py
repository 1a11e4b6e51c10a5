import pytest

from tests.delivery.orders import QUEUE, booked, order_step, place
from tests.delivery.test_queues import NOTES
from tests.site import counts, when
from waybill.state.route_state import RouteState

HANDED = {"connection": "shop", "origin": "dispatch", "key": "number"}
RULES = [
    {"to": "orders", "if": [when("type", "equals", "order")]},
    {"to": "notes", "if": [when("note", "is_not_empty")]},
]


def dispatching(site, match="first", source=QUEUE):
    site.erp.clear("Orders")
    site.write("routes/inbound.yaml", {"source": source, "dispatch": {"match": match, "rules": RULES}})
    site.write("routes/orders.yaml", {"source": HANDED, "target": "erp", "steps": [order_step(find=False)]})
    site.write("routes/notes.yaml", {"source": HANDED, "target": "shop", "steps": [NOTES]})


@pytest.mark.parametrize(("match", "notes"), [("first", ["W2"]), ("all", ["W1", "W2"])])
def test_rules_in_order_and_no_match_is_visible(site, match, notes):
    dispatching(site, match)
    place(site, 1, type="order", note="x"), place(site, 2, note="y"), place(site, 3)
    report = site.run("inbound")
    assert (counts(report), report.problems[0].reason) == (
        {"review": 1, "succeeded": 2},
        "no dispatch rule matches it",
    )
    assert [(part.route, part.type) for part in report.dispatched] == [
        ("orders", "dispatch"),
        ("notes", "dispatch"),
    ]
    assert (booked(site), sorted(site.shop.records("notes"))) == ({"W1": 1}, notes)


def test_a_failure_in_a_supplied_route_shows_in_the_exit_status(site):
    dispatching(site)
    place(site, 1, type="order", lines=[{"sku": "unknown", "quantity": 1}])
    site.workspace.activate()
    result = site.command("run", "inbound")
    assert (result.exit_code, "orders: dispatch run 1 failed" in result.output) == (1, True)


def test_a_crash_after_the_hand_over_does_not_hand_over_twice(site, monkeypatch):
    def crash(*_):
        raise OSError("gone")

    dispatching(site)
    place(site, 1, type="order")
    monkeypatch.setattr(RouteState, "commit", crash)
    with pytest.raises(OSError, match="gone"):
        site.run("inbound")
    monkeypatch.undo()
    assert counts(site.run("inbound").dispatched[0]) == {"succeeded": 1}


def test_a_data_set_is_dispatched_when_it_changes(site):
    dispatching(
        site, source={"connection": "shop", "endpoint": "feed", "records": "$.items", "key": "number"}
    )
    site.shop.put("feed", "a", {"number": "a", "note": "x"})
    site.run("inbound")
    assert site.run("inbound").dispatched == []
    site.shop.put("feed", "a", {"number": "a", "note": "y"})
    site.run("inbound")
    assert site.shop.records("notes")["a"]["note"] == "y"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("inbound", "circle: inbound -> notes -> inbound"),
        ("items", "origin: dispatch"),
        ("order", 'did you mean "orders"?'),
    ],
)
def test_mistakes(site, rule, message):
    dispatching(site)
    site.write("routes/notes.yaml", {"source": HANDED, "dispatch": {"rules": [{"to": rule}]}})
    result = site.command("validate")
    assert (result.exit_code, message in result.output) == (2, True)
