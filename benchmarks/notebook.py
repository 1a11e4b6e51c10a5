"""Times a notebook's way from 500 read records to their table: `python -m benchmarks.notebook`.

It is the first table of its process, so the time includes importing pandas.
"""

import tempfile
import time
from pathlib import Path

from tests.starter.project import Starter
from waybill.sandbox import Sandbox, open_for_business

RECORDS = 500


def main() -> None:
    with Sandbox(items=2 * RECORDS) as box, tempfile.TemporaryDirectory() as folder:
        open_for_business(box)
        for _ in range(RECORDS):
            box.shopware.place_order()
        project = Starter(box, Path(folder) / "sync", "shopware").workspace
        for name in ("orders", "items"):
            route = project.route(name)
            records = route.records(limit=RECORDS)
            started, processor = time.perf_counter(), time.process_time()
            mapped = route.map_all(records)
            mapped._repr_html_()
            took, used = time.perf_counter() - started, time.process_time() - processor
            print(f"{name}: {mapped}; shown in {took:.2f} s, with {used:.2f} s of processor time")


if __name__ == "__main__":
    main()
