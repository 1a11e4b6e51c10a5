"""Times a webhook's way to the target: `python -m benchmarks.event_latency`.

Events go one by one to a real `waybill serve`, first idle and then while a full run of their route is going.
Its own Prefect server runs too, and is shown every run.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import httpx

from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, event, rename
from tests.service.serving import serving
from tests.site import Site, wait_until
from waybill.operations.runs import start_run
from waybill.planning.request import RunRequest
from waybill.sandbox import Sandbox

Sample = dict[str, float]  # seconds since the hook was sent, by milestone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100, help="for each of the two situations")
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--target-delay", type=float, default=0.02, help="seconds for each write")
    parser.add_argument("--no-prefect", action="store_true", help="serve without Prefect")
    options = parser.parse_args()
    with Sandbox(items=options.items) as box, tempfile.TemporaryDirectory() as folder:
        site = Site(box, Path(folder) / "project")
        site.settings(erp=SIGNED)
        site.route(triggers=[ON_CHANGE])
        site.shop.delay = options.target_delay
        codes = [code for code in site.codes() if code.isascii() and code.isalnum()]
        headers = {"authorization": f"Bearer {SECRET}"}
        with (
            serving(site, env={"HOOK_SECRET": SECRET}, prefect=not options.no_prefect) as served,
            httpx.Client(base_url=served.url, headers=headers, trust_env=False) as client,
        ):

            def series(before_each: Callable[[], None]) -> list[Sample]:
                samples = []
                for code in random.sample(codes, options.events):
                    before_each()
                    samples.append(_one_event(site, client, code))
                    time.sleep(random.uniform(0.05, 0.15))
                return samples

            site.workspace.resume("items")
            wait_until(lambda: options.no_prefect or "Prefect has the" in served.log.read_text(), 300)
            _one_event(site, client, codes[0])  # logs in and reads the field structure
            _print("idle", series(lambda: None))
            _print("during a full run", series(lambda: _keep_scanning(site)))


def _keep_scanning(site: Site) -> None:
    if not any(run.type == "full" for run in site.workspace.status("items").routes[0].running):
        site.shop.requests.clear()
        access = site.workspace.access
        access.call(start_run, "items", RunRequest("full", force=True))
        wait_until(lambda: site.shop.writes)


def _one_event(site: Site, client: httpx.Client, code: str) -> Sample:
    name = f"changed {time.monotonic_ns()}"
    site.shop.requests.clear()
    site.erp.requests.clear()
    rename(site, code, name)
    sent_at = time.monotonic()
    client.post("/hooks/erp", json=event(code)).raise_for_status()
    answered_at = time.monotonic()
    write = wait_until(lambda: next((one for one in site.shop.writes if name.encode() in one.body), None))
    read = wait_until(
        lambda: next((one for one in site.erp.requests if f"eq '{code}'" in unquote(one.target)), None)
    )
    moments = {"answered": answered_at, "read from the ERP": read.at, "at the target": write.at}
    return {milestone: moment - sent_at for milestone, moment in moments.items()}


def _print(situation: str, samples: list[Sample]) -> None:
    print(f"{situation:<22}{'median':>8}{'95%':>8}{'max':>8}  (ms, {len(samples)} events)")
    for milestone in samples[0]:
        times = [sample[milestone] * 1000 for sample in samples]
        figures = (
            statistics.median(times),
            statistics.quantiles(times, n=20, method="inclusive")[-1],
            max(times),
        )
        print(f"  {milestone:<20}" + "".join(f"{figure:8.0f}" for figure in figures))


if __name__ == "__main__":
    main()
