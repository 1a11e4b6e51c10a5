"""The steps that `restore` prints leave the target right, by what the replaced state still knows."""

import shutil

import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.delivery.situations import EVENT, IN_SCOPE, deactivated, open_cases, rename


def restore_and_catch_up(site, backup, route_id):
    assert site.command("restore", backup, "--force").exit_code == 0
    site.command("run", route_id)
    assert open_cases(site) == {}
    assert site.command("restore", "--lift", route_id).exit_code == 0
    assert site.command("resume", route_id).exit_code == 0


def test_an_order_that_the_replaced_state_knew_is_not_booked_again(site):
    import_orders(site, order_step(find=False))
    site.run("orders")
    backup = site.workspace.backup().path
    place(site, 1)
    site.run("orders")
    restore_and_catch_up(site, backup, "orders")
    place(site, 1)
    site.run("orders")
    assert booked(site) == {"W1": 1}


@pytest.mark.parametrize("present_state", ["readable", "lost"])
def test_a_value_that_was_sent_after_the_backup_does_not_stay(site, tmp_path, present_state):
    rename(site, "A00001", "in stock")
    site.run()
    backup = site.workspace.backup(tmp_path / "backup.zip").path
    rename(site, "A00001", "sold out")
    site.run()
    rename(site, "A00001", "in stock")
    if present_state == "lost":
        shutil.rmtree(site.folder / ".waybill")
    restore_and_catch_up(site, backup, "items")
    assert site.articles()["A00001"]["name"] == "in stock"


def test_a_cleanup_reaches_a_record_that_was_first_sent_after_the_backup(site):
    site.route(source=IN_SCOPE, rows=EVENT)
    site.run()
    backup = site.workspace.backup().path
    for code in ("N1", "N2"):
        site.erp.add("Items", {"ItemCode": code, "ItemName": "new"})
    site.run()
    rename(site, "N1", "OUT")
    site.erp.delete("Items", "N2")
    restore_and_catch_up(site, backup, "items")
    site.run(cleanup=True)
    assert deactivated(site) == ["N1", "N2"]
    assert site.articles()["N2"]["name"] == "new"
