"""Exports of other shapes than the main benchmark's one sorted PUT route."""

import random

from benchmarks.features.bench import Bench, expect
from tests.site import ROWS

_IN_BULK = {"bulk": {"path": "articles/bulk"}}


def dry_run(bench: Bench) -> None:
    bench.route(step=_IN_BULK)
    report = bench.first_run("items in a dry run: all new", "items", "--dry-run")
    expect("new records and writes", (report["dry_run"]["created"], bench.shop.writes), (bench.size, []))
    bench.untimed("run", "items")
    for code in bench.codes():
        bench.erp.update("Items", code, {"ItemName": f"Renamed {code}"})
    report = bench.timed("items in a dry run: all changed", "run", "items", "--full", "--dry-run")
    expect("changes and writes", (report["dry_run"]["changed"], bench.shop.writes), (bench.size, []))


def unsorted_keys(bench: Bench) -> None:
    dice = random.Random(1)
    names = {dice.randbytes(16).hex(): f"Part {number}" for number in range(bench.size)}
    bench.shop.page_size = 500
    bench.settings(shop={"paging": {"type": "next_link", "path": "$.next"}})
    bench.rest_route([{"ItemCode": code, "ItemName": name} for code, name in names.items()], step=_IN_BULK)
    _run_twice(bench, "REST records with random keys")
    _expect_names(bench, "articles", names)


def patch(bench: Bench) -> None:
    for code in bench.codes():
        bench.shop.put("articles", code, {"sku": code})
    bench.route(step={"method": "PATCH"})
    _run_twice(bench, "items by PATCH")
    _expect_names(bench, "articles", _item_names(bench))


def two_steps(bench: Bench) -> None:
    article = {"id": "article", "path": "articles/{{key}}", "mappings": ROWS}
    listed = [ROWS[0], {"to": "name", "from": "Steps.article.name"}]
    bench.route(steps=[article, {"id": "listing", "path": "listings/{{key}}", "mappings": listed}])
    _run_twice(bench, "items in two steps")
    for collection in ("articles", "listings"):
        _expect_names(bench, collection, _item_names(bench))


def many_routes(bench: Bench) -> None:
    routes = ["items", *(f"items-{number}" for number in range(1, bench.size))]
    for route in routes[1:]:
        bench.route(route, step={"path": route + "/{{key}}"})
    bench.timed("routes: validate", "validate")
    bench.timed("routes: activate", "activate")
    bench.timed("routes: one short run", "run", "items")
    _expect_names(bench, "articles", _item_names(bench))
    # A route has no state until it has run, and `status` would have nothing to read.
    for route in routes[1:]:
        bench.workspace.route(route).transfer("A00001")
    report = bench.timed("routes: status, each has run", "status")
    expect("routes", sorted(one["route"] for one in report["routes"] if one["transmitted"]), sorted(routes))


def _run_twice(bench: Bench, label: str) -> None:
    bench.first_run(f"{label}: first run")
    report = bench.timed(f"{label}: rerun", "run", "items", "--full")
    expect("skipped records and writes", (report["jobs"]["skipped"], bench.shop.writes), (bench.size, []))


def _item_names(bench: Bench) -> dict[str, str]:
    return {item["ItemCode"]: item["ItemName"] for item in bench.erp.records("Items")}


def _expect_names(bench: Bench, collection: str, names: dict[str, str]) -> None:
    expect(collection, {key: one.get("name") for key, one in bench.shop.records(collection).items()}, names)
