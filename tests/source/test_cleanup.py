"""A Delete goes out for what has left the scope, and for nothing else."""

import pytest

from tests.site import Site, counts, when
from waybill.sandbox import Fault, Sandbox

EVENT = [{"to": "event", "from": "EventType"}]
SCOPE = {"on_exit": "deactivate", "filter": [when("ItemName", "not_starts_with", "OUT")]}
PRODUCTS = [{"ItemCode": f"P{number:02}", "ItemName": "x"} for number in range(20)]


@pytest.fixture
def site(site):
    site.settings(erp={"retries": 0})
    site.route(source=SCOPE, rows=EVENT)
    site.run()
    return site


def leave(site, *codes):
    for code in codes:
        site.erp.update("Items", code, {"ItemName": "OUT"})


def deleted(site, collection="articles"):
    return sorted(
        key for key, article in site.shop.records(collection).items() if article["event"] == "Delete"
    )


def test_a_dropout_is_reported_once_and_sent_again_when_it_returns(site):
    name, gone_name = (site.articles()[code]["name"] for code in ("A00001", "O'Neil"))
    leave(site, "A00001")
    site.erp.delete("Items", "O'Neil")
    assert (site.run().cleanup, site.shop.writes) == (None, [])

    report = site.run(cleanup=True)
    assert (report.status, counts(report), counts(report.cleanup)) == (
        "succeeded",
        {"skipped": 38},
        {"succeeded": 2},
    )
    assert (report.cleanup.type, report.cleanup.cleanup_for_run) == ("cleanup", report.id)
    assert site.articles()["A00001"] == {"sku": "A00001", "name": "OUT", "event": "Delete"}  # as it is now
    assert site.articles()["O'Neil"] == {
        "sku": "O'Neil",
        "name": gone_name,
        "event": "Delete",
    }  # as last sent
    assert (site.run(cleanup=True).status, site.shop.writes) == ("skipped", [])

    site.erp.update("Items", "A00001", {"ItemName": name})
    site.run()
    assert (site.written(), deleted(site)) == (["A00001"], ["O'Neil"])


def test_a_delete_is_sent_though_the_document_is_unchanged(site):
    site.route(source=SCOPE)
    assert "cannot tell a Delete" in str(site.workspace.validate()[0])
    site.run()
    site.erp.delete("Items", "A00001")
    site.run(cleanup=True)
    assert site.written() == ["A00001"]


def test_412_of_1038_is_suspended_until_released(tmp_path):
    with Sandbox(items=1038) as box:
        site = Site(box, tmp_path)
        site.route(source=SCOPE, rows=EVENT)
        site.run()
        leaving = site.codes()[:412]
        leave(site, *leaving)
        site.shop.requests.clear()
        exit_code, report = site.json("run", "items", "--full", "--cleanup")
        assert (exit_code, report["status"], site.shop.requests) == (1, "cleanup_suspended", [])
        assert (report["cleanup"]["dropped"], report["cleanup"]["transmitted"]) == (412, 1038)
        assert "412 of 1,038 transmitted records" in site.command("status", "items").output

        site.erp.update("Items", leaving[0], {"ItemName": "back"})
        assert site.command("cleanup", "release", "items").exit_code == 0
        assert deleted(site) == leaving[1:]
        assert site.command("cleanup", "release", "items").exit_code == 2


@pytest.mark.parametrize(("leaving", "status"), [(10, "succeeded"), (11, "cleanup_suspended")])
def test_the_threshold(site, leaving, status):
    leave(site, *site.codes()[:leaving])
    assert site.run(cleanup=True).status == status


def test_dismissed_deletes_do_not_make_the_share_look_small(site):
    more = [f"Z{number}" for number in range(8)]
    for code in more:
        site.erp.add("Items", {"ItemCode": code, "ItemName": "x"})
    site.run()
    codes = site.codes()
    leave(site, *codes[:10])
    site.shop.reject = lambda *_: "refused"
    site.run(cleanup=True)
    site.workspace.route("items").dismiss()
    site.shop.reject = None
    leave(site, *codes[10:21])  # of 48 less than a quarter, of 38 more
    site.run(cleanup=True)
    status = site.workspace.status().routes[0]
    assert deleted(site) == []
    assert (status.transmitted, status.suspended_cleanup["transmitted"]) == (48, 38)


def test_a_suspended_cleanup_is_discarded_or_superseded(site):
    leave(site, *site.codes()[:20])
    site.run(cleanup=True)
    assert site.json("cleanup", "discard", "items")[1]["status"] == "cleanup_declined"
    assert site.workspace.status().routes[0].suspended_cleanup is None
    assert site.run(cleanup=True).status == "cleanup_suspended"
    site.route(source={"on_exit": "deactivate"}, rows=EVENT)
    site.run(cleanup=True)
    assert (site.workspace.status().routes[0].suspended_cleanup, deleted(site)) == (None, [])


def test_an_empty_answer_is_suspended_and_even_a_release_deletes_nothing_alive(site):
    site.erp.faults.append(Fault(match=r"Items\?", status=200, body={"value": []}, times=None))
    assert site.run(cleanup=True).status == "cleanup_suspended"
    assert counts(site.workspace.route("items").release_cleanup()) == {"skipped": 40}
    assert site.shop.writes == []


@pytest.mark.parametrize(
    "fault", [{"status": 500, "skip": 1}, {"status": 503}, {"drop": True}, {"status": 404}]
)
def test_a_failed_scan_starts_no_cleanup(site, fault):
    site.erp.max_page_size = 35
    site.erp.faults.append(Fault(match="Items", times=None, **fault))
    report = site.run(cleanup=True)
    assert (report.status, report.cleanup, site.shop.writes) == ("failed", None, [])


def test_an_outage_during_the_cleanup_deletes_nothing_and_it_is_tried_again(site):
    site.erp.delete("Items", "A00001")
    site.erp.faults.append(Fault(match=r"Items\(", status=502))
    assert (site.run(cleanup=True).status, site.shop.writes) == ("failed", [])
    site.run(cleanup=True)
    assert deleted(site) == ["A00001"]


def test_a_proxys_404_is_no_proof(site):
    partial = [
        {"ItemCode": item["ItemCode"], "ItemName": item["ItemName"]}
        for item in site.erp.records("Items")
        if item["ItemCode"] != "A/B"
    ]
    site.erp.allow_encoded_slashes = False
    site.erp.faults.append(Fault(match="Items", status=200, body={"value": partial}))
    assert counts(site.run(cleanup=True).cleanup) == {"skipped": 1}
    site.erp.delete("Items", "A/B")
    assert counts(site.run(cleanup=True).cleanup) == {"clarification": 1}
    assert deleted(site) == []


def test_failed_records_are_never_cleaned_up_and_a_delete_never_creates(site):
    site.erp.add("Items", {"ItemCode": "NEW", "ItemName": "x"})
    site.erp.update("Items", "A00001", {"ItemName": "bad"})
    site.shop.reject = lambda _, article: None if article["event"] == "Delete" else "no"
    assert counts(site.run(cleanup=True).cleanup) == {}
    leave(site, "NEW")
    site.run(cleanup=True)
    assert (deleted(site), "NEW" in site.articles()) == ([], False)


def test_a_rejected_delete_is_sent_again_by_the_next_cleanup(site):
    leave(site, "A00001")
    site.shop.faults.append(Fault(status=422))
    assert site.run(cleanup=True).needs_attention
    site.run()
    assert site.workspace.status().routes[0].open_cases == 1
    site.run(cleanup=True)
    assert (deleted(site), site.workspace.status().routes[0].open_cases) == (["A00001"], 0)


@pytest.mark.parametrize(("method", "expected"), [("PUT", []), ("PATCH", ["A00001"])])
def test_no_delete_for_a_record_that_another_route_now_transmits(site, method, expected):
    site.route(
        "outlet", source={"filter": [when("ItemName", "equals", "OUT")]}, rows=EVENT, step={"method": method}
    )
    leave(site, "A00001")
    site.run("outlet")
    site.run(cleanup=True)
    assert deleted(site) == expected


def test_no_delete_for_a_target_record_that_has_a_new_source_key(site):
    mappings = [{"to": "sku", "from": "BarCode", "key": True}, *EVENT]
    site.route(
        "by-ean", source={"on_exit": "deactivate"}, step={"path": "eans/{{key}}", "mappings": mappings}
    )
    site.erp.clear("Items")
    site.erp.add("Items", {"ItemCode": "OLD", "BarCode": "400"})
    site.run("by-ean")
    site.erp.delete("Items", "OLD")
    site.erp.add("Items", {"ItemCode": "NEW", "BarCode": "400"})
    site.run("by-ean", cleanup=True)
    assert deleted(site, "eans") == []


def test_a_step_for_deletes_alone_runs_each_time_the_record_leaves(site):
    rows = [{"to": "sku", "from": "ItemCode"}]
    steps = [
        {
            "id": "article",
            "path": "articles/{{key}}",
            "mappings": [rows[0] | {"key": True}],
            "if": [when("EventType", "not_equals", "Delete")],
        },
        {"id": "notice", "path": "notices", "mappings": rows, "if": [when("EventType", "equals", "Delete")]},
    ]
    site.route(source=SCOPE, steps=steps)
    for _ in range(2):
        site.erp.update("Items", "A00001", {"ItemName": "in"})
        site.run()
        leave(site, "A00001")
        site.run(cleanup=True)
    assert [notice["sku"] for notice in site.shop.records("notices").values()] == ["A00001", "A00001"]


def rest_site(site, **source):
    site.shop.paging, site.shop.max_page_size = "offset", 10
    site.settings(shop={"paging": {"type": "offset"}})
    site.rest_route(PRODUCTS, source={"on_exit": "deactivate"} | source, rows=EVENT)
    site.workspace.activate(reset_state=["items"])
    site.run()


@pytest.mark.parametrize("source", [{}, {"fetch_one": "products/{{ItemCode}}"}])
def test_a_row_deleted_between_two_pages_deactivates_no_other(site, source):
    rest_site(site, **source)
    site.shop.faults.append(Fault(match="offset=10", call=lambda: site.shop.delete("products", "P03")))
    report = site.run(cleanup=True)  # P10 slides onto the page that was read
    assert (counts(report), counts(report.cleanup)) == ({"skipped": len(PRODUCTS)}, {})
    site.run(cleanup=True)
    assert deleted(site) == ["P03"]


def test_a_rest_proxys_404_is_no_proof(site):
    rest_site(site, fetch_one="products/{{key}}")
    site.shop.delete("products", "P03")
    site.shop.faults.append(Fault(match="products/P03", status=404, times=None))
    assert (counts(site.run(cleanup=True).cleanup), deleted(site)) == ({"clarification": 1}, [])


def test_a_wrong_single_fetch_path_proves_nothing(site):
    rest_site(site, fetch_one="product/{{key}}")
    site.shop.delete("products", "P03")
    assert "proves nothing" in site.run(cleanup=True).cleanup.reason
    assert deleted(site) == []


def test_a_failed_read_does_not_end_the_case_of_a_delete(site):
    site.erp.delete("Items", "A00001")
    site.shop.reject = lambda *_: "refused"
    site.run(cleanup=True)
    site.shop.reject = None
    site.erp.faults.append(Fault(status=503, match=r"Items\(", times=None))
    assert counts(site.workspace.route("items").transfer("A00001")) == {"blocked": 1}
    site.erp.faults.clear()
    site.run()
    assert deleted(site) == ["A00001"]
