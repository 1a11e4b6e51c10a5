import pytest

from tests.delivery.orders import booked, import_orders, order_step, place
from tests.site import counts
from waybill.sandbox import Fault


@pytest.fixture
def rejected(site):
    site.shop.reject = lambda _, article: "no" if article["name"] == "bad" else None
    for code in ("A00001", "A00002"):
        site.erp.update("Items", code, {"ItemName": "bad"})
    site.run()
    site.run()
    return site


def in_doubt(site, **fault):
    import_orders(site, order_step(find=False))
    place(site, 1)
    site.erp.faults.append(Fault(method="POST", match="Orders", status=502, **fault))
    assert counts(site.run("orders")) == {"clarification": 1}


def test_a_record_has_one_open_case_with_all_that_was_sent(rejected):
    assert sorted(case["key"] for case in rejected.json("cases", "list")[1]["cases"]) == ["A00001", "A00002"]
    shown = rejected.command("cases", "show", "items", "A00001").output
    assert all(
        part in shown for part in ('"ItemName": "bad"', "PUT articles/A00001", "HTTP 422", "Snapshot: 1")
    )


def test_a_retry_with_stored_or_fresh_data(rejected):
    site = rejected
    site.erp.update("Items", "A00001", {"ItemName": "good"})
    assert site.command("cases", "retry", "items", "A00001", "--stored").exit_code == 1
    assert site.command("cases", "retry", "items", "A00001").exit_code == 0
    site.shop.reject = None
    assert site.json("cases", "retry", "items", "--all")[1]["jobs"]["succeeded"] == 1
    assert site.command("cases", "list").output == "No open cases.\n"


def test_a_dismissed_record_is_left_alone_until_it_changes(rejected):
    site = rejected
    assert site.json("cases", "dismiss", "items", "--all")[1] == {"dismissed": 2}
    for _ in range(2):
        assert (counts(site.run()), site.shop.writes) == ({"skipped": 40}, [])
    assert site.workspace.history(key="A00001")[0].status == "dismissed"
    site.erp.update("Items", "A00001", {"ItemName": "good"})
    assert counts(site.run()) == {"succeeded": 1, "skipped": 39}


def test_a_retry_never_resends_what_is_in_doubt(site):
    in_doubt(site, after_commit=True)
    assert site.command("cases", "retry", "orders", "W1").exit_code == 1
    site.workspace.route("orders").transfer(job="1.1")
    site.workspace.route("orders").dismiss("W1")
    place(site, 1)
    assert (counts(site.run("orders")), booked(site)) == ({"clarification": 1}, {"W1": 1})


def test_it_is_there_under_this_key(site):
    in_doubt(site, after_commit=True)
    entry = str(site.erp.records("Orders")[0]["DocEntry"])
    assert site.command("cases", "resolve", "orders", "W1", "--key", entry).exit_code == 0
    place(site, 1)
    assert (counts(site.run("orders")), booked(site), site.workspace.cases()) == (
        {"skipped": 1},
        {"W1": 1},
        [],
    )
    assert site.workspace.history(key=entry)[0].key == "W1"


def test_it_is_not_there(site):
    in_doubt(site)
    assert site.command("cases", "resolve", "orders", "W1", "--not-there").exit_code == 0
    assert booked(site) == {"W1": 1}


def test_a_later_step_gets_the_key_that_a_person_gave(site):
    first = {
        "id": "article",
        "path": "articles",
        "mappings": [{"to": "sku", "from": "ItemCode"}],
        "key": {"source": "response", "path": "$.id"},
    }
    site.route(
        steps=[
            first,
            {
                "id": "stock",
                "path": "stock/{{key}}",
                "mappings": [{"to": "id", "from": "Steps.article.id", "key": True}],
            },
        ]
    )
    site.shop.faults.append(Fault(method="POST", status=502))
    (case,) = site.run().problems
    site.shop.put("articles", "by-hand", {"sku": case.key})
    site.workspace.route("items").resolve(case.key, how="there", target_key="by-hand")
    assert "by-hand" in site.shop.records("stock")


def test_a_job_is_reprocessed_from_the_history(site):
    site.run()
    name, (job,) = site.articles()["A00001"]["name"], site.workspace.history(key="A00001")
    site.shop.clear("articles")
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    assert site.command("transfer", "items", "--job", job.id).exit_code == 0
    assert site.articles() == {"A00001": {"sku": "A00001", "name": name}}


def test_the_retry_of_a_delete_checks_the_record_again(site):
    site.route(source={"on_exit": "deactivate"}, rows=[{"to": "event", "from": "EventType"}])
    site.run()
    for code in ("A00001", "A00002"):
        site.erp.delete("Items", code)
    site.shop.faults.append(Fault(status=422, times=2))
    site.run(cleanup=True)
    site.erp.add("Items", {"ItemCode": "A00002"})
    site.workspace.route("items").retry()
    assert [site.articles()[code]["event"] for code in ("A00001", "A00002")] == ["Delete", "Change"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["retry", "items"],
        ["retry", "items", "A00003"],
        ["resolve", "items", "A00001"],
        ["resolve", "items", "A00001", "--keep", "ours"],
        ["resolve", "items", "A00001", "--not-there"],
        ["resolve", "items", "--all", "--key", "1"],
    ],
)
def test_wrong_calls_change_nothing(rejected, arguments):
    assert rejected.command("cases", *arguments).exit_code == 2
    assert len(rejected.workspace.cases()) == 2
