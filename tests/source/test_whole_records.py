"""A scan decodes only the key and the filters' fields at first. Nobody may see a record in that form."""

import sys

import pytest

from tests.site import counts, when
from waybill.config import json_codec
from waybill.connectors.protocols import Answer
from waybill.connectors.service_layer.connector import read_page
from waybill.sandbox import Fault


def serve_page(site, *records, skip=0):
    site.erp.faults.append(Fault(skip=skip, match=r"/Items\?", body=b'{"value": [%s]}' % b",".join(records)))


def record(code, name=b'"fine"'):
    return b'{"@odata.etag": "W/1", "ItemCode": "%s", "ItemName": %s}' % (code, name)


def source_of(site, key):
    return site.json("history", "--key", key, "--details")[1]["jobs"][0]["source"]


@pytest.mark.parametrize("broken", [b'"Gr\xf6\xdfe"', b"1e99999999999999999999"])
def test_a_record_that_is_broken_json_gets_a_case_and_the_rest_go_on(site, broken):
    serve_page(site, record(b"A00001"), record(b"A00002", broken), record(b"A00003", rb'"cut \ud83d"'))
    report = site.run()
    assert counts(report) == {"succeeded": 2, "clarification": 1}
    assert (report.problems[0].key, "broken JSON" in report.problems[0].reason) == ("A00002", True)
    assert source_of(site, "A00003")["ItemName"] == site.articles()["A00003"]["name"] == "cut \ufffd"
    assert counts(site.run()) == {"succeeded": 40}


def test_a_record_that_fails_before_it_is_mapped_is_stored_whole(site):
    site.route(source={"filter": [when("ItemsGroupCode", "at_least", 1)]})
    whole = b'{"ItemCode": "A00001", "ItemsGroupCode": "many", "ItemName": "Hammer"}'
    serve_page(site, whole)
    assert counts(site.run()) == {"clarification": 1}
    assert source_of(site, "A00001") == json_codec.decode(whole)


def test_records_without_a_key_are_told_apart_by_all_their_fields(site):
    serve_page(site, record(b"", b'"one"'), record(b"", b'"two"'), b"null", record(b"A00001"))
    report = site.run()
    assert counts(report) == {"succeeded": 1, "clarification": 3}
    assert len({problem.key for problem in report.problems}) == 3


def test_a_filter_sees_annotations(site):
    site.route(source={"filter": [when("$['@odata.etag']", "is_not_empty")]})
    serve_page(site, record(b"A00001"), b'{"ItemCode": "A00002", "ItemName": "no tag"}')
    site.run()
    assert site.written() == ["A00001"]


def test_a_dismissed_case_opens_again_only_when_any_field_changes(site):
    site.shop.reject = lambda _, article: "no" if article["sku"] == "A00001" else None
    site.run()
    assert site.command("cases", "dismiss", "items", "A00001").exit_code == 0
    assert counts(site.run()) == {"skipped": 40}
    site.erp.update("Items", "A00001", {"ItemName": "another"})
    assert counts(site.run()) == {"skipped": 39, "clarification": 1}


def test_a_broken_record_holds_up_no_other_that_is_read_by_key(site):
    site.route(source={"change_filter": [when("UpdateDate", "since_last_run")]})
    both = record(b"A00001"), record(b"A00002", b'"Gr\xf6\xdfe"')
    site.shop.reject = lambda *_: "not yet"
    serve_page(site, *both)
    assert counts(site.run()) == {"clarification": 2}
    site.shop.reject = lambda *_: None
    serve_page(site)
    serve_page(site, *both, skip=1)
    assert counts(site.run()) == {"succeeded": 1, "clarification": 1}
    site.workspace.route("items").dismiss("A00002")
    serve_page(site, *both)
    assert counts(site.run()) == {"skipped": 2}


def test_a_waiting_record_does_not_keep_its_page_in_memory():
    body = b'{"value": [%s]}' % record(b"A00001")
    references = sys.getrefcount(body)
    page, _ = read_page(Answer(200, {}, body), frozenset(["ItemCode"]))
    assert (page.records, sys.getrefcount(body)) == ([{"ItemCode": "A00001"}], references)
