import ssl
from urllib.parse import unquote

import pytest
import trustme

from tests.site import Site, counts
from waybill import ConfigError
from waybill.sandbox import Fault, Sandbox

NO_METADATA = {"match": "metadata", "status": 404, "times": None}


def pages(site):
    return [unquote(request.target) for request in site.erp.requests if "$orderby" in request.target]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("case_sensitive", [True, False])
def test_every_row_arrives_once_although_the_server_caps_the_page(site, version, case_sensitive):
    site.settings(erp={"url": site.erp.url(version)})
    site.erp.max_page_size, site.erp.case_sensitive = 1, case_sensitive  # so each awkward code ends a page
    assert counts(site.run()) == {"succeeded": 40}
    assert site.written() == sorted(site.articles()) == site.codes()
    assert len(pages(site)) == 41
    assert site.erp.logins == 1
    assert site.erp.requests[-1].target.endswith("/Logout")


def test_only_the_fields_that_the_route_reads_are_selected(site):
    site.route(
        source={"filter": [{"field": "Valid", "op": "equals", "value": "tYES"}]},
        step={"path": "articles/{{key}}?group={{ItemsGroupCode}}"},
        rows=[{"list": "prices", "from": "ItemPrices[*]", "mappings": [{"to": "net", "from": "Price"}]}],
    )
    site.run()
    assert "$select=ItemCode,ItemName,ItemPrices,ItemsGroupCode,Valid&" in pages(site)[0]


@pytest.mark.parametrize(
    ("endpoint", "fields"), [("Orders", ["DocEntry"]), ("SpecialPrices", ["ItemCode", "CardCode"])]
)
@pytest.mark.parametrize("metadata", [True, False])
def test_numeric_and_composite_keys_page_too(site, endpoint, fields, metadata):
    site.erp.max_page_size = 7
    if not metadata:
        site.erp.faults.append(Fault(**NO_METADATA))
    key = {"to": "id", "key": True, "transform": [{"concat": [{"from": name} for name in fields]}]}
    site.route(source={"endpoint": endpoint, "key": [] if metadata else fields}, step={"mappings": [key]})
    site.run()
    assert site.written() == sorted(
        "".join(str(row[name]) for name in fields) for row in site.erp.records(endpoint)
    )


def test_without_metadata_a_route_must_name_its_key(site):
    site.erp.faults.append(Fault(**NO_METADATA))
    with pytest.raises(ConfigError, match=r"routes/items\.yaml:.*name it as source\.key"):
        site.run()
    site.route(source={"key": "ItemCode"})
    site.erp.max_page_size = 1
    assert counts(site.run()) == {"succeeded": 40}


def test_a_misspelt_field_stops_the_first_run_with_its_line(site):
    site.route(rows=[{"to": "ean", "from": "Barcode"}])
    with pytest.raises(ConfigError, match=r'routes/items.yaml:\d+:\d+: .* did you mean "BarCode"'):
        site.run()
    assert site.workspace.status("items").routes[0].recent_runs[0].status == "configuration_not_runnable"
    assert site.shop.requests == []


def test_a_row_deleted_between_two_pages_costs_no_other_row(site):
    site.erp.max_page_size = 10
    everything = site.codes()
    site.erp.faults.append(Fault(match="Items", skip=1, call=lambda: site.erp.delete("Items", everything[3])))
    site.run()
    assert site.written() == everything


def test_a_login_that_expires_is_renewed_once_even_without_retries(site):
    site.settings(erp={"retries": 0})
    site.erp.max_page_size = 20
    site.erp.faults.append(Fault(match="Items", skip=1, call=site.erp.expire_sessions))
    site.run()
    assert (site.written(), site.erp.logins) == (site.codes(), 2)
    assert "ROUTEID=" in site.erp.requests[-2].headers["Cookie"]


def test_a_page_that_fails_for_good_fails_the_run_and_keeps_what_was_sent(site):
    site.settings(erp={"retries": 1})
    site.erp.max_page_size = 20
    site.erp.faults.append(Fault(match="Items", skip=1, status=500, times=None))
    report = site.run()
    assert (report.status, counts(report)) == ("failed", {"succeeded": 20})
    assert 'reading Items from "erp" failed: HTTP 500' in report.reason
    site.erp.faults.clear()
    assert counts(site.run()) == {"succeeded": 20, "skipped": 20}


@pytest.mark.parametrize(
    "fault", [{"status": 502}, {"drop": True}, {"status": 429, "headers": {"Retry-After": "0"}}]
)
def test_a_passing_fault_is_retried(site, fault):
    site.erp.faults += [Fault(match="Items", times=2, **fault), Fault(match="Login", **fault)]
    assert counts(site.run()) == {"succeeded": 40}


def test_a_server_that_ignores_the_key_filter_is_not_read_forever(site):
    page = {"value": [{"ItemCode": "A", "ItemName": "x"}], "@odata.nextLink": "Items?$skip=1"}
    site.erp.faults.append(Fault(match="Items", status=200, body=page, times=None))
    assert "repeats a page" in site.run().reason


def test_a_login_page_in_place_of_data_is_no_empty_scan(site):
    site.erp.faults.append(Fault(match="Items", status=200, body="<html>Sign in</html>"))
    assert site.run().status == "failed"


@pytest.mark.parametrize(
    ("wrong", "advice"), [("password", 'check the password of "manager"'), ("company", "check the company")]
)
def test_a_refused_login_is_tried_once_and_explained(site, wrong, advice):
    setattr(site.erp, wrong, "something else")
    site.workspace.activate()
    result = site.command("run", "items")
    assert (result.exit_code, site.erp.logins) == (1, 1)
    assert advice in result.output
    assert "practice-password" not in result.output


def test_a_server_with_its_own_certificate_authority(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Sandbox(items=3, tls=tls) as box:
        site = Site(box, tmp_path)
        assert "whether it needs ca_file" in site.run().reason
        assert box.erp.logins == 0
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        site.settings(erp={"ca_file": "ca.pem"}, shop={"ca_file": "ca.pem"})
        assert counts(site.run()) == {"succeeded": 3}
