"""Secrets and logins."""

import pytest

from tests.connectors.sending import change, deliver, told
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


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 404, "body": "<html>Not found</html>"},
        {"status": 403, "body": "<html>Forbidden</html>"},
        {"status": 401, "body": "<html>Sign in to the network</html>"},
        {"status": 302, "body": "", "headers": {"Location": "/maintenance"}},
        {"status": 200, "body": "<html>Back soon</html>"},
        {"status": 404, "body": {"message": "no Route matched"}},
    ],
    ids=lambda answer: answer["status"],
)
def test_only_the_apis_own_refusal_of_a_login_blocks(site, answer):
    shop = site.shop
    oauth = {"token_url": shop.token_url, "client_id": shop.client_id, "client_secret": shop.client_secret}
    site.settings(shop={"auth": {"type": "oauth2"} | oauth})
    for name, system, path in [("shop", shop, "token"), ("erp", site.erp, "Login")]:
        system.faults.append(Fault(match=path, **answer))
        (reply,) = deliver(site, name, change("POST", "Items", {}))
        assert (told([reply]), reply.abort.by_the_system) == (["away"], False)


def test_a_refused_token_call_blocks_and_a_page_in_its_place_does_not(site):
    shop = site.shop
    oauth = {"token_url": shop.token_url, "client_id": shop.client_id, "client_secret": shop.client_secret}
    site.settings(shop={"auth": {"type": "oauth2"} | oauth})
    site.route(source=ONE)
    shop.auth = "oauth2"
    shop.faults.append(Fault(match="token", status=403, body="<html>Forbidden</html>"))
    assert (site.run().status, site.run().reason) == ("failed", None)
    shop.client_secret = "changed"
    site.run(force=True)
    assert ("is blocked" in site.run(force=True).reason, shop.requests) == (True, [])


@pytest.mark.parametrize("where", ["settings", "step"])
@pytest.mark.parametrize(
    ("label", "errors"),
    [("application/xml", 1), ("application/json; charset=utf-8", 0), ("application/merge-patch+json", 0)],
)
def test_json_is_never_sent_under_another_label(site, where, label, errors):
    headers = {"headers": {"Content-Type": label}}
    site.settings(shop=headers) if where == "settings" else site.route(step=headers)
    assert site.command("validate").output.count("Content-Type: documents are sent as JSON") == errors
