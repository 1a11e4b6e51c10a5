"""Secrets and logins."""

import pytest

from tests.site import counts, when
from waybill.sandbox import Fault

ONE = {"filter": [when("ItemCode", "equals", "A00001")]}


def test_a_token_inside_a_header_is_never_shown_or_stored(site):
    site.settings(shop={"auth": None, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}})
    site.route(source=ONE)
    site.workspace.activate()
    site.shop.faults.append(Fault(status=403, body={"error": f"token {site.shop.token} lacks a scope"}))
    result = site.command("run", "items")
    assert (site.shop.token in result.output, site.shop.token in site.stored_text()) == (False, False)


def test_a_secret_in_the_url_is_not_stored(site):
    site.write(
        ".env", f"ERP_PASSWORD={site.erp.password}\nSHOP_TOKEN={site.shop.token}\nHOOK=s3cr3t-hook-key"
    )
    site.settings(shop={"url": site.shop.url + "/${HOOK}"})
    site.route(source=ONE, step={"path": "{{key}}"})
    assert counts(site.run()) == {"succeeded": 1}
    assert "s3cr3t-hook-key" not in site.stored_text()


def test_a_blocked_connection_gets_no_more_logins(site):
    site.workspace.activate()
    site.erp.password = "changed"
    for command in (["run", "items"], ["count", "items"], ["preview", "items", "A00001"], ["fields"]):
        site.command(*command)
    assert site.erp.logins == 1


def test_a_proxys_404_on_login_does_not_block_the_connection(site):
    site.erp.faults.append(Fault(match="Login", status=404))
    site.run()
    report = site.run()
    assert report.status == "succeeded", report.reason


@pytest.mark.parametrize("command", [("transfer", "items"), ("history", "--key")])
def test_a_key_that_is_not_utf8_gives_a_plain_message(site, command):
    site.run()
    assert site.command(*command, "Gr\udcf6\udcdfe").exit_code == 2


def test_a_read_survives_a_dropped_connection_without_retries(site):
    site.settings(erp={"retries": 0})
    site.erp.faults.append(Fault(match=r"/Items\?", drop=True))
    assert counts(site.run()) == {"succeeded": 40}
