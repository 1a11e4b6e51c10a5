"""After a restore, nothing that was sent since the backup is doubled, undone or lost."""

import shutil

import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.site import counts, when
from waybill.sandbox import Fault
from waybill.state.events import Arrival

EVENT = [{"to": "event", "from": "EventType"}]


def while_the_erp_is_away(site, status=503):
    site.erp.faults.append(Fault(status=status, match="/Orders", times=None, headers={"Retry-After": "0"}))
    site.run("orders")
    site.erp.faults.clear()


@pytest.fixture
def backed_up(site, tmp_path):
    """Gives a function that loses the whole state and restores the backup."""

    def back_up():
        site.workspace.activate()
        saved = site.workspace.backup(tmp_path / "backup.zip").path

        def lose_and_restore():
            shutil.rmtree(site.folder / ".waybill")
            site.workspace.restore(saved)

        return lose_and_restore

    return back_up


def order_waits(site, step):
    import_orders(site, step)
    site.run("orders")
    place(site, 1)
    while_the_erp_is_away(site, 429)


def post(site, *rows, **step):
    mappings = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}, *rows]
    site.route(
        step={"path": "articles", "mappings": mappings, "key": {"source": "response", "path": "$.id"}} | step
    )


def test_an_order_that_became_a_draft_is_not_posted_again(site, backed_up):
    order_waits(site, order_step())
    restore = backed_up()
    site.erp.needs_approval = lambda _: True
    site.run("orders")
    restore()
    assert counts(site.run("orders")) == {"review": 1}
    assert site.command("cases", "resolve", "orders", "--all", "--not-there").exit_code == 2
    (draft,) = site.erp.records("Drafts")
    site.erp.approve(draft["DocEntry"])
    assert (counts(site.run("orders")), booked(site)) == ({"succeeded": 1}, {"W1": 1})


def test_an_order_that_was_cancelled_is_not_booked_anew(site, backed_up):
    order_waits(site, order_step())
    restore = backed_up()
    site.run("orders")
    (order,) = site.erp.records("Orders")
    site.erp.update("Orders", order["DocEntry"], {"Cancelled": "tYES", "DocumentStatus": "bost_Close"})
    restore()
    assert (counts(site.run("orders")), len(site.erp.records("Orders"))) == ({"clarification": 1}, 1)


@pytest.mark.parametrize("booked_before", [False, True])
def test_a_message_from_the_backup_does_not_undo_a_newer_one(site, backed_up, booked_before):
    def send(quantity):
        place(site, 1, lines=[{"sku": "A00001", "quantity": quantity}])

    def quantity():
        return site.erp.records("Orders")[0]["DocumentLines"][0]["Quantity"]

    import_orders(site, order_step(update={"method": "PATCH"}))
    if booked_before:
        send(1)
    site.run("orders")
    send(2)
    while_the_erp_is_away(site)
    restore = backed_up()
    send(9)
    site.run("orders")
    restore()
    assert (counts(site.run("orders")), quantity()) == ({"review": 1}, 9)
    site.workspace.route("orders").dismiss("W1")
    assert (site.command("restore", "--lift", "orders").exit_code, quantity()) == (0, 9)


def test_the_mark_stays_while_a_message_from_a_hook_waits(site, backed_up):
    import_orders(site, order_step(find=False))
    site.workspace.activate()
    body = '{"id": "m1", "number": "W1", "lines": [{"sku": "A00001", "quantity": 1}]}'
    with site.workspace.access.held("a hook") as engine:
        engine.store.events.receive([Arrival("orders", "m1", "", "m1", "changed", body)])
    backed_up()()
    refusal = site.command("restore", "--lift", "orders")
    assert (refusal.exit_code, "waybill run orders" in refusal.stderr) == (2, True)
    assert "in doubt" in site.run("orders").problems[0].reason
    assert (site.command("restore", "--lift", "orders").exit_code, booked(site)) == (0, {})


def test_an_update_by_post_is_in_doubt(site, backed_up):
    post(site, update={"method": "POST", "path": "bookings"})
    site.run()
    restore = backed_up()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    restore()
    assert counts(site.run()) == {"clarification": 1, "skipped": 39}
    site.workspace.route("items").resolve("A00001", how="there")
    assert (counts(site.run()), len(site.shop.records("bookings"))) == ({"skipped": 40}, 1)


def test_a_record_that_is_said_to_be_there_is_brought_up_to_date(site, backed_up):
    post(site, {"to": "slug", "from": "ItemCode", "create_only": True})
    site.run()
    restore = backed_up()
    site.erp.add("Items", {"ItemCode": "N1", "ItemName": "first"})
    site.run()
    site.erp.update("Items", "N1", {"ItemName": "second"})
    restore()
    site.run()
    (key,) = [key for key, article in site.articles().items() if article["sku"] == "N1"]
    site.workspace.route("items").resolve("N1", how="there", target_key=key)
    assert (site.articles()[key]["name"], site.articles()[key]["slug"]) == ("second", "N1")


def test_resolving_all_passes_over_cases_that_are_not_in_doubt(site, backed_up):
    post(site)
    site.run()
    site.shop.reject = lambda _, article: "no" if article["name"] == "bad" else None
    site.erp.update("Items", "A00001", {"ItemName": "bad"})
    backed_up()()
    site.erp.add("Items", {"ItemCode": "N1", "ItemName": "new"})
    site.run()
    assert counts(site.workspace.route("items").resolve(how="not_there")) == {"succeeded": 1}
    assert [case.key for case in site.workspace.cases()] == ["A00001"]


def test_a_record_that_moved_to_another_route_gets_no_delete(site, backed_up):
    for code in site.codes():
        site.erp.update("Items", code, {"ItemsGroupCode": 100})
    for name, group in (("old", 100), ("new", 101)):
        source = {"on_exit": "deactivate", "filter": [when("ItemsGroupCode", "equals", group)]}
        site.route(name, source=source, rows=EVENT)
    (site.folder / "routes/items.yaml").unlink()
    site.run("old")
    restore = backed_up()
    site.erp.update("Items", "A00001", {"ItemsGroupCode": 101})
    site.run("new")
    restore()
    assert "--lift new" in site.run("old", cleanup=True).cleanup.reason
    site.run("new")
    site.workspace.lift_restore_mark("new")
    assert site.run("old", cleanup=True).cleanup.status == "skipped"
    assert site.articles()["A00001"]["event"] != "Delete"


def test_messages_and_cases_of_the_replaced_state_are_taken_over(site):
    import_orders(site, order_step())
    site.run("orders")
    saved = site.workspace.backup().path
    place(site, 1, lines=[{"sku": "N1", "quantity": 1}])
    assert counts(site.run("orders")) == {"clarification": 1}
    place(site, 2)
    while_the_erp_is_away(site)
    site.workspace.restore(saved, force=True)
    site.erp.add("Items", {"ItemCode": "N1", "ItemName": "new"})
    site.run("orders")
    site.workspace.route("orders").retry("W1")
    assert (site.shop.pending("events"), booked(site)) == ([], {"W1": 1, "W2": 1})


def test_what_was_shut_since_the_backup_stays_shut(site):
    site.run()
    for name in ("kept", "revoked"):
        site.workspace.create_token(name, execution="full")
    saved = site.workspace.backup().path
    site.workspace.revoke_token("revoked")
    site.workspace.pause("shop")
    site.workspace.restore(saved)
    assert [token.name for token in site.workspace.tokens()] == ["kept"]
    assert list(site.workspace.status().routes[0].connection_holds) == ["shop"]


def test_a_fresh_start_takes_no_token_from_the_backup(site, tmp_path):
    site.workspace.activate()
    site.workspace.create_token("kept", execution="read")
    saved = site.workspace.backup(tmp_path / "backup.zip").path
    shutil.rmtree(site.folder / ".waybill")
    site.workspace.activate()
    site.workspace.restore(saved, force=True)
    assert [token.name for token in site.workspace.tokens()] == ["kept"]


def test_a_backup_into_a_missing_folder_is_refused(site, tmp_path):
    site.workspace.activate()
    assert site.command("backup", f"{tmp_path}/missing/").exit_code == 2
    assert not (tmp_path / "missing").exists()
