"""Ways in which a second create could slip through."""

import pytest

from tests.delivery.orders import QUEUE, booked, import_orders, order_step, place
from tests.mock import mock_server
from tests.site import counts, when
from waybill.sandbox import Fault

CREATE = {"method": "POST", "match": "/Orders$"}
PLAIN = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
ONE = {"filter": [when("ItemCode", "equals", "A00001")]}


@pytest.mark.parametrize("may_read_drafts", [True, False])
def test_a_lost_answer_for_a_draft_makes_no_second_draft(site, may_read_drafts):
    refusal = {"error": {"code": -6006, "message": "no permission"}}
    site.erp.faults += [Fault(match="Drafts", status=403, body=refusal, times=None)] * (not may_read_drafts)
    site.settings(erp={"settle": 0.2})
    import_orders(site, order_step())
    site.erp.needs_approval = lambda _: True
    place(site, 1)
    site.erp.faults.append(Fault(**CREATE, status=502, after_commit=True))
    site.run("orders")
    assert [draft["NumAtCard"] for draft in site.erp.records("Drafts")] == ["W1"]


@pytest.mark.parametrize(
    ("name", "kept_in"), [("VendorPayments", "PaymentDrafts"), ("StockTransfers", "StockTransferDrafts")]
)
def test_payments_and_transfers_are_looked_for_among_their_own_drafts(site, name, kept_in):
    drafts = []

    def answer(request):
        if request.path.endswith(("Login", "Logout")):
            return {"SessionId": "a session"}
        if request.method == "POST":
            drafts.append(request.body | {"DocEntry": len(drafts) + 1})
            return 502, b""
        return (404, b"") if "$" in request.path else {"value": drafts * request.path.endswith(f"/{kept_in}")}

    find, rows = [when("Reference2", "equals", {"from": "number"})], [{"to": "Reference2", "from": "number"}]
    with mock_server() as erp:
        erp.answer = answer
        site.settings(erp={"url": f"{erp.url}/b1s/v2", "settle": 0.01})
        import_orders(site, {"id": "document", "path": name, "find": find, "mappings": rows})
        place(site, 1)
        assert (site.run("orders").jobs["review"], len(drafts)) == (1, 1)


def test_a_constant_in_find_that_our_order_fails_leads_to_no_resend(site):
    site.settings(erp={"settle": 0})
    find = [when("NumAtCard", "equals", {"from": "number"}), when("Comments", "equals", "Web shop")]
    import_orders(site, order_step() | {"find": find})
    place(site, 1, note="ring twice")
    site.erp.faults.append(Fault(**CREATE, status=502, after_commit=True))
    site.run("orders")
    assert booked(site) == {"W1": 1}


def test_an_element_does_not_adopt_its_siblings_document(site):
    step = {
        "id": "order",
        "path": "Orders",
        "for_each": "lines[*]",
        "find": [when("NumAtCard", "equals", {"from": "OriginalPayload.number"})],
        "mappings": [
            {"to": "CardCode", "value": "C10001"},
            {"to": "NumAtCard", "from": "OriginalPayload.number"},
            {"to": "DocDueDate", "value": "2027-02-01"},
            {"list": "DocumentLines", "rows": [{"mappings": [{"to": "ItemCode", "from": "sku"}]}]},
        ],
    }
    import_orders(site, step)
    place(site, 1)
    report = site.run("orders")
    assert "already recorded" in report.problems[0].reason


def test_a_post_answered_with_303_is_not_repeated(site):
    site.route(source=ONE, step={"path": "articles", "mappings": PLAIN})
    headers = {"Location": "/api/articles/1001"}
    site.shop.faults.append(Fault(method="POST", status=303, headers=headers, after_commit=True, times=None))
    for _ in range(3):
        site.run()
    assert len(site.articles()) == 1


def test_a_read_step_does_not_take_a_maintenance_page_for_no_record(site):
    site.shop.put("articles", "A00001", {"sku": "A00001"})
    look = {"id": "look", "mode": "read", "path": "articles/{{ItemCode}}"}
    add = {"id": "add", "path": "articles", "mappings": PLAIN, "if": [when("Steps.look.sku", "is_empty")]}
    site.route(source=ONE, steps=[look, add])
    site.shop.faults.append(Fault(method="GET", status=200, body="<html>Back soon</html>"))
    site.run()
    assert len(site.articles()) == 1


def test_force_never_creates(site):
    notice = {
        "id": "notice",
        "path": "notices",
        "mappings": PLAIN,
        "if": [when("EventType", "equals", "Change")],
    }
    article = {"id": "article", "path": "articles/{{key}}", "mappings": [PLAIN[0] | {"key": True}]}
    site.route(steps=[article, notice])
    site.run()
    site.run(force=True)
    assert len(site.shop.records("notices")) == 0


def test_a_doubtful_order_is_looked_for_as_it_was_sent(site):
    site.settings(erp={"settle": 0, "retries": 0})
    find = [when("NumAtCard", "equals", {"from": "number"}), when("CardCode", "equals", {"from": "card"})]
    source = {"connection": "shop", "endpoint": "sales", "records": "$.items", "key": "number"}
    import_orders(site, order_step({"from": "card"}) | {"find": find}, source=source)
    order = {"number": "W1", "card": "C10001", "lines": [{"sku": "A00001", "quantity": 1}]}
    site.shop.put("sales", "W1", order)
    site.erp.faults += [
        Fault(**CREATE, status=502, after_commit=True),
        Fault(match=r"Orders\?", skip=1, status=502),
    ]
    assert counts(site.run("orders")) == {"clarification": 1}
    site.shop.put("sales", "W1", order | {"card": "C10002"})
    site.run("orders")
    assert booked(site) == {"W1": 1}


def test_an_order_is_not_created_again_when_its_step_gets_for_each(site):
    import_orders(site, order_step(find=False))
    place(site, 1)
    site.run("orders")
    step = order_step(find=False, for_each="parts[*]")
    site.write("routes/orders.yaml", {"source": QUEUE, "target": "erp", "steps": [step]})
    assert "for_each of the step order was not set" in site.command("activate").stderr
