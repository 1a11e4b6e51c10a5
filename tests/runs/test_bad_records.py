"""One bad record never stops the rest."""

from tests.site import counts
from waybill.sandbox import Fault


def reject(site, *codes):
    site.shop.reject = lambda _, article: "no such category" if article.get("sku") in codes else None


def test_a_rejected_record_is_stored_with_its_reason_and_retried(site):
    reject(site, "A00003")
    site.workspace.activate()
    exit_code, report = site.json("run", "items")
    assert (exit_code, report["status"]) == (1, "partially_succeeded")
    assert (report["jobs"]["succeeded"], report["jobs"]["clarification"]) == (39, 1)
    (job,) = site.json("history", "--key", "A00003", "--details")[1]["jobs"]
    assert "no such category" in job["reason"]
    assert (job["exchanges"][0]["status"], job["exchanges"][0]["request"]["sku"]) == (422, "A00003")

    assert counts(site.run()) == {"clarification": 1, "skipped": 39}
    (status,) = site.workspace.status().routes
    assert (status.open_cases, status.transmitted, status.last_error.key) == (1, 39, "A00003")
    reject(site)
    assert counts(site.run()) == {"succeeded": 1, "skipped": 39}
    assert site.workspace.status().routes[0].last_error is None


def test_a_case_closes_when_the_record_goes_back_or_away(site):
    site.run()
    name = site.articles()["A00001"]["name"]
    reject(site, "A00001", "A00002")
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"ItemName": "bad"})
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": name})
    site.erp.delete("Items", "A00002")
    site.run()
    assert site.workspace.status().routes[0].open_cases == 0


def test_mapping_failures_and_missing_values_are_told_apart(site):
    rows = [
        {"to": "other", "from": "ForeignName", "required": "business"},
        {"to": "ean", "from": "BarCode", "transform": ["to_integer"]},
    ]
    for code in site.codes():
        site.erp.update("Items", code, {"ForeignName": "x"})
    site.erp.update("Items", "A00001", {"ForeignName": None})
    site.erp.update("Items", "A00002", {"BarCode": "none"})
    site.route(rows=rows)
    report = site.run()
    assert counts(report) == {"clarification": 1, "review": 1, "succeeded": 38}
    assert [(job.key, job.reason.partition(":")[0]) for job in report.problems] == [
        ("A00001", "other"),
        ("A00002", "ean"),
    ]


def test_records_without_a_usable_key_get_a_case_each(site):
    site.rest_route([])
    rows = [{"ItemCode": "ok"}, {"ItemCode": None}, {"ItemCode": ".."}, {"ItemCode": {"a": 1}}, 7, None]
    site.shop.faults.append(Fault(method="GET", status=200, body={"items": rows}))
    assert counts(site.run()) == {"clarification": 5, "succeeded": 1}
    assert site.written() == ["ok"]


def test_a_value_cannot_break_out_of_its_path_or_header(site):
    site.route(step={"headers": {"X-Name": "{{ForeignName}}"}, "path": "articles/{{key}}?note={{ItemName}}"})
    for code in site.codes():
        site.erp.update("Items", code, {"ForeignName": "x", "ItemName": "a&b=c #d"})
    site.erp.update("Items", "A00001", {"ForeignName": "x\r\nX-Admin: 1"})
    assert counts(site.run()) == {"clarification": 1, "succeeded": 39}
    assert "/api/articles/A%2BB%20%26C?note=a%26b%3Dc%20%23d" in [
        request.target for request in site.shop.writes
    ]


def test_many_records_that_break_the_target_do_not_starve_the_others(large_site):
    site = large_site
    site.settings(shop={"retries": 1})
    site.shop.faults.append(Fault(match=r"/A000\d\d$", status=500, times=None))
    report = site.run()
    assert report.status == "partially_succeeded"
    assert len(site.articles()) == 1500 - report.jobs["clarification"] > 1400


def test_an_outage_ends_the_run_early_and_loses_nothing(large_site):
    site = large_site
    site.settings(shop={"retries": 1})
    site.shop.faults.append(Fault(skip=100, status=503, times=None))
    report = site.run()
    assert (report.status, report.jobs["succeeded"], report.jobs["clarification"]) == ("failed", 100, 0)
    assert '"shop" is not available: HTTP 503' in report.reason
    assert len(site.shop.writes) < 200
    site.shop.faults.clear()
    assert counts(site.run()) == {"succeeded": 1400, "skipped": 100}


def test_half_a_character_in_a_functions_error_stops_no_other_record(site):
    site.write(
        "halves.py",
        """
        def check(code):
            if code == "A00002":
                raise ValueError("cut \\ud83d")
        """,
    )
    site.route(rows=[{"to": "x", "from": "ItemCode", "transform": [{"python": "halves:check"}]}])
    assert counts(site.run()) == {"succeeded": 39, "clarification": 1}
