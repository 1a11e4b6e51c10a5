"""The recipes of docs/files.md, as they stand there."""

import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from tests.files.project import put, workbook
from tests.files.sftp_server import PASSWORD
from tests.site import REPOSITORY, counts
from waybill.config.findings import Place
from waybill.config.yaml_file import parse_yaml

SETTINGS, *ROUTES = re.findall(
    r"```yaml\n(.*?)```", (REPOSITORY / "docs/files.md").read_text("utf-8"), re.DOTALL
)


@pytest.fixture
def site(site, sftp, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_PASSWORD", PASSWORD)
    connections = parse_yaml(SETTINGS, Place("")).document["connections"]
    site.connect("supplier", connections["supplier"])
    site.connect("warehouse", connections["warehouse"] | sftp.connection(password="${WAREHOUSE_PASSWORD}"))
    for block in ROUTES:
        site.write(block.splitlines()[0].removeprefix("# "), block)
    return site


def prices(site):
    items = site.erp.records("Items")
    return {(one["ItemCode"], row["PriceList"]): row["Price"] for one in items for row in one["ItemPrices"]}


def test_a_suppliers_price_list_changes_one_price_list_of_the_erp(site):
    before, (first, second) = prices(site), site.codes()[:2]
    rows = [[first, "Saw", 12.345], [second, "Nail", "1.234,50"], ["000999", "Unknown to us", 1]]
    put(
        site.folder / "in/prices.xlsx", workbook([["Prices"], ["ARTICLE", "Description", "Net price"], *rows])
    )
    assert counts(site.run("supplier-prices")) == {"succeeded": 2, "clarification": 1}
    after = {place: Decimal(str(price)) for place, price in prices(site).items() if price != before[place]}
    assert after == {(first, 2): Decimal("12.35"), (second, 2): Decimal("1234.5")}
    (case,) = site.workspace.cases()
    assert case.label == "000999 Unknown to us" and case.reason.endswith("(prices.xlsx, row 5)")
    assert site.workspace.validate() == []


def test_orders_go_to_the_warehouse_and_tracking_codes_come_back(site, sftp):
    due = {one["DocEntry"]: one for one in site.erp.records("Orders") if one["DocumentStatus"] == "bost_Open"}
    assert counts(site.run("warehouse-orders")) == {"succeeded": len(due)}
    answer = "Order;Tracking code\n"
    for file in (sftp.folder / "orders").iterdir():
        order = ElementTree.parse(file).getroot()
        ours = due[int(order.get("id"))]
        assert (order.tag, order.findtext("Customer")) == ("Order", ours["CardName"])
        lines = [(one.findtext("Item"), float(one.findtext("Quantity"))) for one in order.iter("Line")]
        assert lines == [(one["ItemCode"], one["Quantity"]) for one in ours["DocumentLines"]]
        answer += f"{order.get('id')};0034043416109404{int(order.get('id')):04}\n"
        file.unlink()

    put(sftp.folder / "tracking/today.csv", answer)
    assert counts(site.run("tracking")) == {"succeeded": len(due)}
    codes = {one["DocEntry"]: one["TrackingNumber"] for one in site.erp.records("Orders")}
    assert due and all(codes[entry] == f"0034043416109404{entry:04}" for entry in due)
    assert counts(site.run("warehouse-orders", full=True)) == {"skipped": len(due)}
    assert [file.parent.relative_to(sftp.folder).as_posix() for file in sftp.folder.rglob("*.*")] == [
        "done/tracking"
    ]
    assert PASSWORD not in site.stored_text()
