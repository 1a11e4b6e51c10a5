import pytest

from tests.shopware.routes import (
    BULK,
    FIND_PRODUCT,
    PRODUCT,
    PRODUCT_ID,
    TIER,
    TIERS,
    connect,
    copy,
    export,
    item,
    run,
    ship_deliveries,
)
from tests.site import counts, when
from waybill.sandbox import Fault

ITEMS = [item(f"A{number}") for number in range(30)]


@pytest.mark.parametrize("ending", ["", "/", "/api", "/api/"])
def test_the_url_may_end_in_api(site, shop, ending):
    connect(site, url=shop.url + ending)
    export(site, [item()])
    assert (counts(run(site)), shop.logins) == ({"succeeded": 1}, 1)
    assert {request.headers["Accept"] for request in shop.requests} == {"application/json"}


def test_an_expired_token_is_renewed_once_for_all_requests(site, shop):
    connect(site, retries=0)
    export(site, ITEMS)
    shop.faults.append(Fault(match="sync", skip=10, call=shop.expire_tokens))
    assert (counts(run(site)), shop.logins, len(shop.records("product"))) == ({"succeeded": 30}, 2, 30)
    assert shop.client_secret not in site.stored_text()


def test_a_wrong_secret_is_tried_once(site, shop):
    connect(site, client_secret="not-the-secret")
    export(site, ITEMS)
    report = run(site)
    assert (report.status, "check client_id, client_secret and url" in report.reason) == ("failed", True)
    site.command("run", "items")
    assert (shop.logins, shop.writes) == (1, [])


def test_a_throttled_token_call_waits_as_long_as_its_body_says(site, shop):
    error = {"status": "429", "code": "FRAMEWORK__AUTH_THROTTLED", "meta": {"parameters": {"seconds": 1}}}
    shop.faults.append(Fault(match="oauth", status=429, body={"errors": [error]}))
    export(site, [item()])
    assert counts(run(site)) == {"succeeded": 1}
    assert shop.requests[1].at - shop.requests[0].at >= 1


def test_a_missing_privilege_is_named(site, shop):
    shop.missing_privileges.add("product:create")
    export(site, [item()])
    assert "product:create" in run(site).problems[0].reason


def findings(site):
    site.workspace.fields("web")
    return [f"{finding.message}; {finding.fix}" for finding in site.workspace.validate()]


@pytest.mark.parametrize(
    ("rows", "step", "expected"),
    [
        (
            [{"to": "descripton", "from": "ItemName"}],
            {},
            'no target field "descripton"; did you mean "description"?',
        ),
        (
            [TIERS | {"mappings": [*TIERS["mappings"], {"to": "quantityend", "value": 1}]}],
            {},
            '"quantityEnd"?',
        ),
        ([TIERS | {"mappings": TIER}], {}, 'every write would add another record to "prices"'),
        ([{"to": "manufacturer.name", "value": "Acme"}], {}, 'another record to "manufacturer"'),
        ([], {"path": "prodcut"}, 'no entity "prodcut"; did you mean "product"?'),
        ([], {"bulk": {"path": "product"}}, "takes a bulk at _action/sync"),
        ([], {"path": "product/{{key}}", "method": "DELETE", **BULK}, "an upsert by an id that we know"),
        ([], {"path": "product/{{key}}", **BULK, **FIND_PRODUCT}, "need one request for each record"),
        ([], {"path": "_action/index", "resend_if": [when("ItemCode", "is_empty")]}, "a record twice"),
        ([TIERS | {"other_rows": "keep"}, TIERS | {"other_rows": "remove"}], {}, "target says keep"),
    ],
)
def test_what_the_shop_would_get_wrong_in_silence_is_a_finding(site, rows, step, expected):
    export(site, mappings=[PRODUCT_ID, *PRODUCT, {"to": "customFields.anything", "value": 1}, *rows], **step)
    (finding,) = findings(site)
    assert expected in finding


def test_a_misspelt_send_mail_is_a_finding(site):
    ship_deliveries(site, {}, mail=[{"to": "sendmail", "value": False}])
    assert findings(site) == ['no target field "sendmail"; did you mean "sendMail"?']


def test_a_misspelt_source_field_or_entity_is_a_finding(site):
    copy(site, [{"to": "mail", "from": "orderCustomer.emial"}, {"to": "net", "from": "price.netPrice"}])
    assert findings(site) == ['no field "emial"; did you mean "email"?']
    copy(site, endpoint="order-delivry", number="id")
    assert findings(site) == ['no entity set "order-delivry"; did you mean "order-delivery"?']


def test_only_what_the_shop_cannot_supply_is_required(site):
    structure = site.workspace.fields("web")["web"]
    required = {
        entity: {name for name, field in structure.record_type(entity).fields.items() if field.required}
        for entity in ("product", "product-price")
    }
    assert required == {
        "product": {"productNumber", "stock"},
        "product-price": {"ruleId", "price", "quantityStart"},
    }


@pytest.mark.parametrize(
    ("version", "refused"), [("6.5.8.14", True), ("6.4.20.2", True), ("6.6.0.0", False), ("6.10.1.0", False)]
)
def test_a_shop_before_6_6_is_refused_and_gets_no_write(site, shop, version, refused):
    shop.faults.append(Fault(match="_info/version", status=200, body={"version": version}, times=None))
    export(site, [item()])
    report, check = run(site), site.command("check", "web")
    assert (report.status, len(shop.writes), check.exit_code) == (
        ("failed", 0, 1) if refused else ("succeeded", 1, 0)
    )
    for text in (report.reason, check.output) if refused else ():
        assert f"the shop runs Shopware {version}" in text
