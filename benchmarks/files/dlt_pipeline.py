"""dlt's filesystem source with its CSV reader, into the same destination as its other pipelines."""

import os
import sys

import dlt
from dlt.sources.filesystem import filesystem, read_csv

from benchmarks.peers.dlt_pipeline import shop_destination
from benchmarks.workload import GROUPS, Record


def map_row(row: Record) -> Record:
    date = row["UpdateDate"]
    return {
        "key": row["ItemCode"],
        "sku": row["ItemCode"].upper(),
        "name": row["ItemName"].strip(),
        "title": row["ItemCode"] + " - " + row["ForeignName"],
        "active": row["Valid"] == "tYES",
        "category": GROUPS.get(row["ItemsGroupCode"], "other"),
        "ean": row["BarCode"],
        "grams": row["SalesUnitWeight"] * 1000,
        "updated": f"{date[8:10]}.{date[5:7]}.{date[:4]}",
        "stock": row["InStock"],
        "price": row["Price1"],
        "prices": [{"list": n, "net": row[f"Price{n}"], "currency": row["Currency"]} for n in (1, 2, 3)],
        "unit": row["SalesUnit"].upper(),
        "maker": row["Manufacturer"],
        "description": row["User_Text"],
    }


if __name__ == "__main__":
    rows = filesystem(os.environ["BENCHMARK_FOLDER"], file_glob="items.csv") | read_csv(
        dtype={"BarCode": str}
    )
    if sys.argv[1:] == ["count"]:
        print(sum(1 for _ in rows))
    else:
        dlt.pipeline("items", destination=shop_destination("threads", "bulk")).run(rows.add_map(map_row))
