"""A write that did not get through, or that another has undone, stays due until the target has it."""

import pytest

from tests.delivery.orders import QUEUE, place
from tests.delivery.situations import EVENT, IN_SCOPE, ONE_ITEM, QUICK, deactivated, open_cases, rename
from tests.site import ROWS, counts, when
from waybill.sandbox import Fault


@pytest.fixture
def site(site):
    site.settings(erp=QUICK, shop=QUICK)
    return site


@pytest.fixture
def sent(site):
    site.route(source=IN_SCOPE, rows=EVENT)
    site.run()
    return site


def edit_in_the_shop(site, code):
    """Returns the name that the article should have."""
    article = site.articles()[code]
    site.shop.put("articles", code, article | {"name": "edited by hand"})
    return article["name"]


def test_an_article_whose_first_answer_was_lost_is_deactivated_when_it_leaves(sent):
    sent.erp.add("Items", {"ItemCode": "N1", "ItemName": "new"})
    sent.shop.faults.append(Fault(method="PUT", status=504, after_commit=True))
    assert sent.run().needs_attention
    rename(sent, "N1", "OUT")
    sent.run(cleanup=True)
    assert (deactivated(sent), open_cases(sent)) == (["N1"], {})


def test_a_repeatable_step_is_sent_when_it_applies_again(site):
    steps = [
        {
            "id": name,
            "path": "articles/{{key}}",
            "if": [when("Frozen", "equals", frozen)],
            "mappings": [*ROWS, {"to": "active", "value": frozen == "tNO"}],
        }
        for name, frozen in [("enable", "tNO"), ("disable", "tYES")]
    ]
    site.route(source=ONE_ITEM, steps=steps)
    for frozen in ("tNO", "tYES", "tNO", "tYES"):
        site.erp.update("Items", "A00001", {"Frozen": frozen})
        site.run()
        assert site.articles()["A00001"]["active"] is (frozen == "tNO")
    assert counts(site.run()) == {"skipped": 1}


@pytest.mark.parametrize("command", [("cases", "retry", "items", "A00001"), ("run", "items")])
def test_a_forced_write_that_was_rejected_is_still_due(sent, command):
    name = edit_in_the_shop(sent, "A00001")
    sent.shop.faults.append(Fault(method="PUT", match="A00001", status=422))
    assert counts(sent.run(force=True)) == {"clarification": 1, "succeeded": 39}
    assert sent.command(*command).exit_code == 0
    assert (sent.articles()["A00001"]["name"], open_cases(sent)) == (name, {})


@pytest.mark.parametrize("status", [429, 503])
def test_a_blocked_transfer_is_taken_up_by_the_next_run(sent, status):
    name = edit_in_the_shop(sent, "A00001")
    sent.shop.faults.append(Fault(method="PUT", status=status))
    assert counts(sent.workspace.route("items").transfer("A00001")) == {"blocked": 1}
    sent.run()
    assert (sent.written(), sent.articles()["A00001"]["name"]) == (["A00001"], name)


def block_a_delete(site, at):
    site.erp.delete("Items", "A00001")
    if at == "write":
        site.shop.faults.append(Fault(method="PUT", status=503))
    else:
        site.erp.faults.append(Fault(match=r"Items\(", status=503))
    assert counts(site.run(cleanup=True).cleanup) == {"blocked": 1}
    assert (deactivated(site), site.workspace.status().routes[0].backlog) == ([], 1)


@pytest.mark.parametrize("at", ["write", "second read"])
def test_a_blocked_delete_is_taken_up_by_a_run_without_a_cleanup(sent, at):
    block_a_delete(sent, at)
    sent.run()
    assert (deactivated(sent), sent.workspace.status().routes[0].backlog) == (["A00001"], 0)


def test_a_blocked_delete_is_not_sent_for_a_record_that_has_come_back(sent):
    item = sent.erp.record("Items", "A00001")
    block_a_delete(sent, "write")
    sent.erp.add("Items", item)
    sent.run()
    assert (deactivated(sent), sent.workspace.status().routes[0].backlog) == ([], 0)


def test_discarding_ends_a_blocked_delete(sent):
    block_a_delete(sent, "write")
    assert sent.command("cleanup", "discard", "items").exit_code == 0
    sent.run()
    assert (sent.shop.writes, sent.workspace.status().routes[0].backlog) == ([], 0)


def import_payments(site):
    rows = [{"to": "order", "from": "number"}, {"to": "payment", "from": "payment"}]
    step = {"id": "payment", "path": "payments", "idempotent": True, "mappings": rows}
    site.write("routes/payments.yaml", {"source": QUEUE, "target": "shop", "steps": [step]})


def payments(site):
    return [one["payment"] for one in site.shop.records("payments").values()]


@pytest.mark.parametrize("run_between", [False, True])
def test_a_message_that_meets_a_passing_error_is_not_replaced_by_the_next_of_its_key(site, run_between):
    import_payments(site)
    site.shop.faults.append(Fault(method="POST", match="payments", status=500))
    place(site, 1, payment="first")
    if run_between:
        site.run("payments")
    place(site, 1, payment="second")
    site.run("payments")
    site.run("payments")
    assert (payments(site), open_cases(site)) == (["first", "second"], {})


def test_only_a_person_skips_a_message(site):
    import_payments(site)
    site.shop.reject = lambda _, one: "unknown account" if one["payment"] == "first" else None
    place(site, 1, payment="first"), place(site, 1, payment="second"), place(site, 2, payment="other")
    site.run("payments")
    site.run("payments")
    assert (payments(site), open_cases(site)) == (["other"], {"W1": "clarification"})
    site.workspace.route("payments").dismiss("W1")
    site.run("payments")
    assert (payments(site), open_cases(site)) == (["other", "second"], {})


@pytest.mark.parametrize("listed", ["parents first", "children first"])
def test_a_tree_that_refers_to_its_own_route_is_sent_in_one_run(site, listed):
    levels = [("tools", None), ("saws", "tools"), ("hand saws", "saws"), ("fret saws", "hand saws")]
    for name, parent in levels if listed == "parents first" else levels[::-1]:
        site.shop.put("groups", name, {"name": name, "parent": parent})
    rows = [
        {"to": "name", "from": "name"},
        {"to": "parentId", "from": "parent", "transform": [{"target_key": "tree"}]},
    ]
    site.route(
        "tree",
        source={"connection": "shop", "endpoint": "groups", "records": "$.items", "key": "name"},
        step={"path": "categories", "key": {"source": "response", "path": "$.id"}, "mappings": rows},
    )
    assert counts(site.run("tree")) == {"succeeded": 4}
    categories = site.shop.records("categories")
    names = {key: category["name"] for key, category in categories.items()}
    assert [(one["name"], names.get(one.get("parentId"))) for one in categories.values()] == levels
