import socket
import subprocess

import httpx
import pytest

from tests.npm import from_npm
from tests.site import ROWS, counts, wait_until, when
from waybill.sandbox import Fault

BULK = {"path": "articles/bulk"}
UNKEYED = [{"to": "sku", "from": "ItemCode"}, ROWS[1]]
FROM_BODY = {"source": "response", "path": "$.id"}


def test_a_read_step_decides_whether_the_next_one_writes(site):
    site.shop.put("articles", "A00001", {"locked": True})
    look = {"id": "look", "mode": "read", "path": "articles/{{ItemCode}}"}
    write = {
        "id": "article",
        "path": "articles/{{key}}",
        "mappings": ROWS,
        "if": [when("Steps.look.locked", "not_equals", True)],
    }
    site.route(steps=[look, write])
    assert counts(site.run()) == {"succeeded": 39, "skipped": 1}
    site.shop.faults.append(Fault(method="GET", status=404))  # a proxy's, which says nothing about the record
    assert (counts(site.run()), site.shop.writes) == ({"clarification": 1, "skipped": 39}, [])


def test_each_element_has_its_own_hash_and_key(site):
    rows = [{"to": "list", "from": "PriceList", "key": True}, {"to": "net", "from": "Price"}]
    prices = {
        "id": "price",
        "path": "prices",
        "for_each": "ItemPrices[*]",
        "mappings": rows,
        "key": FROM_BODY,
    }
    links = {
        "id": "links",
        "path": "articles/{{key}}",
        "mappings": [ROWS[0], {"to": "prices", "from": "Steps.price[*].id"}],
    }
    site.route(source={"filter": [when("ItemCode", "equals", "A00001")]}, steps=[prices, links])
    site.erp.update(
        "Items", "A00001", {"ItemPrices": [{"PriceList": 2, "Price": 2}, {"PriceList": 3, "Price": 3}]}
    )
    site.shop.faults.append(Fault(method="POST", status=422))
    assert counts(site.run()) == {"clarification": 1}
    site.erp.update(
        "Items",
        "A00001",
        {"ItemPrices": [{"PriceList": n, "Price": n} for n in (1, 2)] + [{"PriceList": 3, "Price": 9}]},
    )
    site.run()
    assert [request.method for request in site.shop.writes] == ["POST", "POST", "PUT", "PUT"]
    by_list = {row["list"]: key for key, row in site.shop.records("prices").items()}
    assert [str(key) for key in site.articles()["A00001"]["prices"]] == [by_list[n] for n in (1, 2, 3)]
    assert counts(site.run()) == {"skipped": 1}


def test_a_step_for_changes_does_not_fire_because_create_turns_into_change(site):
    steps = [
        {
            "id": event.lower(),
            "path": f"{event}/{{{{key}}}}",
            "mappings": ROWS,
            "if": [when("EventType", "equals", event)],
        }
        for event in ("Create", "Change")
    ]
    site.route(steps=steps)
    site.run()
    site.erp.update("Items", "A00001", {"ItemName": "new"})
    site.run()
    assert [request.target for request in site.shop.writes] == ["/api/Change/A00001"]


def test_one_bad_row_in_a_bulk_of_100_costs_one_case(large_site):
    site = large_site
    site.route(source={"filter": [when("ItemCode", "one_of", site.codes()[:100])]}, step={"bulk": BULK})
    site.shop.reject = lambda _, article: "no such category" if article["sku"] == "A00042" else None
    report = site.run()
    assert (counts(report), len(site.articles()), len(site.shop.writes)) == (
        {"clarification": 1, "succeeded": 99},
        99,
        2,
    )
    assert (report.problems[0].key, "no such category" in report.problems[0].reason) == ("A00042", True)


def test_without_pointers_a_bulk_is_halved_down_to_the_bad_row(site, monkeypatch):
    monkeypatch.setattr("waybill.connectors.rest.blamed_rows", lambda *_: {})
    site.route(step={"bulk": BULK | {"size": 16}})
    site.shop.reject = lambda _, article: "no" if article["sku"] == "A00007" else None
    assert (counts(site.run()), len(site.shop.writes)) == ({"clarification": 1, "succeeded": 39}, 3 + 2 * 4)


def test_a_bulk_that_reports_errors_under_200_is_not_taken_for_sent(site):
    site.route(step={"bulk": BULK})
    site.shop.faults.append(Fault(status=200, body={"errors": [{"index": 3, "message": "no"}]}))
    assert counts(site.run()) == {"clarification": 1, "succeeded": 39}
    assert sorted(site.articles()) == site.codes()[:3] + site.codes()[4:]


@pytest.mark.parametrize(("atomic", "arrived"), [(True, 39), (False, 0)])
def test_a_failed_bulk_of_creates_is_sent_again_only_if_it_is_atomic(site, atomic, arrived):
    site.route(step={"path": "articles", "bulk": BULK | {"atomic": atomic}, "mappings": UNKEYED})
    site.shop.reject = lambda _, article: "no" if article["sku"] == "A00007" else None
    site.run()
    assert counts(site.run())["clarification"] == 40 - arrived
    assert (len(site.articles()), [len(request.json()) for request in site.shop.writes]) == (arrived, [1])


@pytest.fixture
def json_server(tmp_path):
    program = from_npm("json-server", "0.17.4", "lib/cli/bin.js")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (tmp_path / "db.json").write_text('{"articles": []}')
    command = ["node", program, "--quiet", "--host", "127.0.0.1", "--port", str(port), "db.json"]
    process = subprocess.Popen(command, cwd=tmp_path)

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listening)
    yield f"http://127.0.0.1:{port}"
    process.terminate()
    process.wait()


@pytest.mark.parametrize("key", [FROM_BODY, {"source": "header", "name": "Location", "use": "last_segment"}])
def test_an_export_to_a_server_that_we_did_not_write(site, json_server, key):
    site.settings(
        shop={
            "url": json_server,
            "auth": None,
            "paging": {"type": "page", "param": "_page", "size_param": "_limit", "size": 7},
        }
    )
    site.route(
        step={
            "path": "articles",
            "mappings": UNKEYED,
            "key": key,
            "find": [when("sku", "equals", {"from": "ItemCode"})],
        }
    )
    assert counts(site.run()) == {"succeeded": 40}
    site.erp.update("Items", "O'Neil", {"ItemName": "new"})
    assert counts(site.run()) == {"succeeded": 1, "skipped": 39}
    articles = httpx.get(f"{json_server}/articles", trust_env=False).json()
    assert sorted(article["sku"] for article in articles) == site.codes()
    (changed,) = [article for article in articles if article["sku"] == "O'Neil"]
    assert (changed["name"], str(changed["id"])) == (
        "new",
        site.workspace.history(key="O'Neil")[0].target_key,
    )


def test_a_later_steps_condition_that_fails_does_not_stop_an_earlier_step(site):
    rows = [{"to": "sku", "from": "ItemCode", "key": True}]
    later = {"id": "link", "path": "links/{{key}}", "mappings": rows, "if": [when("name", "greater_than", 5)]}
    steps = [{"id": "article", "path": "articles/{{key}}", "mappings": rows}, later]
    site.rest_route([{"ItemCode": "a", "name": "text"}], steps=steps)
    assert ([case.step for case in site.run().problems], list(site.articles())) == (["link"], ["a"])


def test_an_adopted_record_gets_no_empty_update(site):
    site.shop.put("articles", "7", {"id": 7, "sku": "a"})
    step = {
        "path": "articles",
        "key": {"source": "response", "path": "$.id"},
        "update": {"method": "PATCH"},
        "find": [when("sku", "equals", {"from": "ItemCode"})],
        "mappings": [{"to": "sku", "from": "ItemCode", "create_only": True}],
    }
    site.rest_route([{"ItemCode": "a"}], step=step)
    assert (site.run().status, site.shop.writes) == ("succeeded", [])
