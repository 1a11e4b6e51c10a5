"""The Shopware starter's first load of items and stock, beside a script that sends the same payloads."""

import argparse
import json
import os
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from secrets import token_hex
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.errors import BenchmarkFailed
from benchmarks.process import run_process, scratch_folder
from benchmarks.waybill_run import COMMAND
from tests.live.company import Company, practice_company
from tests.live.project import LiveStarter
from tests.live.servers import named
from tests.live.shopware import PracticeShop, Shop
from waybill.connectors.http import HttpConnector
from waybill.sandbox import Sandbox

ROUTES = ("items", "stock")
IN_FLIGHT = 4  # the default of a connection
MOST_REQUESTS, LEAST_SHARE = 70, 0.9


class Request(NamedTuple):
    connection: str
    url: str
    body: bytes


class Load:
    def __init__(self, box: Sandbox, shop: Shop, size: int) -> None:
        self._shop, self._erp = shop, Company(practice_company(box.erp), shop.tag)
        self._stock = {}
        for item in Sandbox(items=size).erp.records("Items"):
            added = box.erp.add("Items", item | {"ItemCode": shop.tag + item["ItemCode"]})
            rows = added["ItemWarehouseInfoCollection"]
            self._stock[added["ItemCode"]] = sum(row["InStock"] - row["Committed"] for row in rows)

    def record(self) -> dict[str, list[Request]]:
        """The requests of each route's first load, and those of a second pass. Not timed."""
        requests: list[Request] = []
        exchange, recorded = HttpConnector._exchange, {}

        async def noting(connector, method, url, body, *more, **named):
            requests.append(Request(connector.name, url, body))
            return await exchange(connector, method, url, body, *more, **named)

        with self._project() as project, patch.object(HttpConnector, "_exchange", noting):
            for name, routes in {"items": ["items"], "stock": ["stock"], "second pass": ROUTES}.items():
                project.sync(*routes, full=True)
                recorded[name] = requests.copy()
                requests.clear()
        return recorded

    def by_waybill(self) -> dict[str, float]:
        seconds = {}
        with self._project() as project:
            for route in ROUTES:
                usage = run_process([COMMAND, "run", route, "--full", "--json"], {}, project.folder)
                seconds[f"{route} run"] = json.loads(usage.printed)["seconds"]
                seconds[f"{route} command"], seconds[f"{route} CPU"] = usage.seconds, usage.cpu_seconds
        return seconds

    def by_script(self, recorded: dict[str, list[Request]]) -> dict[str, float]:
        def send(request: Request) -> None:
            headers = {"Content-Type": "application/json"}
            self._shop.http.post(request.url, content=request.body, headers=headers).raise_for_status()

        seconds = {}
        with self._checked(), ThreadPoolExecutor(IN_FLIGHT) as lanes:
            for route in ROUTES:
                began = time.perf_counter()
                self._shop.log_in()
                list(lanes.map(send, writes_among(recorded[route])))
                seconds[f"{route} script"] = time.perf_counter() - began
        return seconds

    @contextmanager
    def _project(self) -> Iterator[LiveStarter]:
        with scratch_folder() as folder, self._checked():
            project = LiveStarter(folder / "sync", self._erp, self._shop, self._shop.tag)
            project.workspace.fields()
            project.workspace.activate()
            yield project

    @contextmanager
    def _checked(self) -> Iterator[None]:
        """Afterwards the shop must hold each item with its stock. They are then deleted."""
        yield
        self._shop.log_in()
        held = {}
        while some := self._shop.search("product", how="prefix", productNumber=self._shop.tag):
            held |= {product["productNumber"]: product["stock"] for product in some}
            self._shop.delete("product", some)
        if held != self._stock:
            raise BenchmarkFailed("the shop does not hold the ERP's items and stock")


def writes_among(requests: list[Request]) -> list[Request]:
    reads = ("/search/", "/_info/", "/oauth/")
    return [
        one for one in requests if one.connection == "shop" and not any(part in one.url for part in reads)
    ]


def measure(load: Load, size: int, repeats: int) -> None:
    recorded = load.record()
    for name, requests in recorded.items():
        counted, limit = (
            Counter(one.connection for one in requests),
            "" if name not in ROUTES else MOST_REQUESTS,
        )
        print(
            f"{name}: {counted['shop']} requests to the shop, of which {len(writes_among(requests))} write, "
            f"and {counted['erp']} to the ERP" + (limit and f" (for 2,000 items at most {limit} in all)")
        )
    rounds = []
    for number in range(repeats):  # they take turns at being first
        turns = [load.by_waybill, lambda: load.by_script(recorded)][:: -1 if number % 2 else 1]
        rounds.append({name: seconds for turn in turns for name, seconds in turn().items()})
        print(
            ", ".join(f"{name} {seconds:.2f} s" for name, seconds in sorted(rounds[-1].items())), flush=True
        )
    for route in ROUTES:
        script, run, command = (
            median(one[f"{route} {who}"] for one in rounds) for who in ("script", "run", "command")
        )
        print(
            f"{route}: the script sends {size / script:.0f} a second. The run reaches {script / run:.0%} "
            f"of that (target: {LEAST_SHARE:.0%}), and the command with its start {script / command:.0%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.catalogue", description=__doc__)
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments, tag = parser.parse_args(), f"WT{token_hex(3).upper()}"
    with Sandbox(items=0) as box:
        if os.environ.get("WAYBILL_LIVE_SHOPWARE_URL"):
            shop = Shop(named("SHOPWARE", "url", "client_id", "client_secret"), tag)
        else:
            print("No real shop is named, so this is the practice shop, whose rates say nothing.")
            shop = PracticeShop(box.shopware, tag)
        try:
            shop.open()
            measure(Load(box, shop, arguments.items), arguments.items, arguments.repeats)
        finally:
            if not isinstance(shop, PracticeShop):
                shop.clean_up()


if __name__ == "__main__":
    main()
