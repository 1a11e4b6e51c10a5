"""The workload's items as a CSV of 16 columns."""

import csv
import os
from pathlib import Path

from benchmarks.workload import Record, item


def write_items(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _row(0))
        writer.writeheader()
        writer.writerows(map(_row, range(count)))
    os.utime(path, (0, 0))  # so that nobody waits for its upload to end


def _row(number: int) -> Record:
    row = item(number)
    prices, warehouses = row.pop("ItemPrices"), row.pop("ItemWarehouseInfoCollection")
    row |= {f"Price{price['PriceList']}": price["Price"] for price in prices[:3]}
    return row | {"Currency": prices[0]["Currency"], "InStock": sum(one["InStock"] for one in warehouses)}
