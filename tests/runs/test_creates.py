"""A write that is not safe to repeat never goes out twice."""

import pytest

from tests.site import counts
from waybill.sandbox import Fault

ROWS = [{"to": "sku", "from": "ItemCode"}, {"to": "name", "from": "ItemName"}]
FROM_BODY = {"source": "response", "path": "$.id"}


def post(site, **step):
    site.route(step={"path": "articles", "mappings": ROWS} | step)


def skus(site):
    return sorted(article["sku"] for article in site.articles().values())


@pytest.mark.parametrize("key", [FROM_BODY, {"source": "header", "name": "Location", "use": "last_segment"}])
def test_a_key_from_the_answer_turns_later_writes_into_updates(site, key):
    post(site, key=key)
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    (write,) = site.shop.writes
    (job, _) = site.workspace.history(key="A00001")
    assert (write.method, write.target) == ("PUT", f"/api/articles/{job.target_key}")
    assert site.articles()[job.target_key]["name"] == "new"
    site.run(force=True)
    assert skus(site) == site.codes()


def test_without_a_way_to_update_a_change_goes_to_review(site):
    post(site)
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    assert counts(site.run(force=True)) == {"review": 1, "skipped": 39}
    post(site, idempotent=True)
    assert counts(site.run()) == {"succeeded": 1, "skipped": 39}


@pytest.mark.parametrize("fault", [{"drop": True}, {"status": 502}, {"status": 500}, {"hang": 1}])
def test_a_lost_answer_opens_a_case_and_is_never_sent_again(site, fault):
    site.settings(shop={"timeout": 0.5})
    post(site, key=FROM_BODY)
    site.shop.faults.append(Fault(method="POST", skip=5, after_commit=True, **fault))
    report = site.run()
    assert counts(report) == {"clarification": 1, "succeeded": 39}
    assert "unknown whether" in report.problems[0].reason
    assert counts(site.run(force=True)) == {"clarification": 1, "succeeded": 39}
    assert skus(site) == site.codes()


def test_a_post_that_provably_had_no_effect_is_repeated(site):
    post(site, key=FROM_BODY)
    site.shop.faults.append(Fault(method="POST", status=429, times=2))
    assert counts(site.run()) == {"succeeded": 40}
    assert skus(site) == site.codes()


def test_a_record_listed_twice_is_created_once(site):
    site.rest_route([], step={"path": "articles", "mappings": ROWS, "key": FROM_BODY})
    rows = [{"ItemCode": "P1", "ItemName": name} for name in ("old", "old", "new")]
    site.shop.faults.append(Fault(method="GET", status=200, body={"items": rows}))
    site.run()
    assert [article["name"] for article in site.articles().values()] == ["new"]


def test_a_later_step_resumes_with_the_stored_response_of_the_first(site):
    first = {"id": "article", "path": "articles", "mappings": ROWS, "key": FROM_BODY}
    rows = [{"to": "article", "from": "Steps.article.id", "key": True}, {"to": "event", "from": "EventType"}]
    site.route(steps=[first, {"id": "stock", "path": "stock/{{key}}", "mappings": rows}])
    site.shop.faults.append(Fault(match="/stock/", status=422))
    assert counts(site.run()) == {"clarification": 1, "succeeded": 39}
    assert counts(site.run()) == {"succeeded": 1, "skipped": 39}
    assert [request.json()["event"] for request in site.shop.writes] == ["Create"]
    assert sorted(site.shop.records("stock")) == sorted(site.articles())
    assert skus(site) == site.codes()


def test_another_route_looks_up_the_recorded_keys(site):
    post(site, key=FROM_BODY)
    site.run()
    rows = [{"to": "article", "from": "ItemCode", "transform": [{"target_key": "items"}]}]
    site.route("stock", step={"path": "stock/{{key}}"}, rows=rows)
    site.run("stock")
    assert all(
        site.articles()[str(row["article"])]["sku"] == sku for sku, row in site.shop.records("stock").items()
    )
    assert len(site.shop.records("stock")) == 40
