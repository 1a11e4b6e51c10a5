"""How a reconcile reaches people: the command, its files, the status and the alerts."""

import csv
import re
from decimal import Decimal

from openpyxl import load_workbook

from tests.reconcile.using import edit, found, reconcile
from tests.site import ROWS, when
from waybill.operations.alerts import raise_alerts

FORMULA = '=HYPERLINK("x")'


def alerts(site):
    return [(one.kind, one.is_over) for one in site.workspace.access.call(raise_alerts)]


def test_findings_reach_the_command_and_its_files_with_text_kept_as_text(site):
    site.run()
    name = site.articles()["0042"]["name"]
    edit(site, "0042", name=FORMULA)

    exit_code, result = site.json("reconcile", "items", "--out", str(site.folder / "found.xlsx"))
    (finding,) = result["findings"]
    assert (exit_code, result["checked"], finding["kind"], finding["key"]) == (1, 40, "differs", "0042")
    assert (finding["label"], finding["fields"]) == (
        f"0042 {name}",
        [{"field": "name", "ours": name, "theirs": FORMULA}],
    )
    header, row = load_workbook(site.folder / "found.xlsx").active.rows
    cells = {title.value: (cell.value, cell.data_type) for title, cell in zip(header, row, strict=True)}
    assert (cells["Key"], cells["Theirs"]) == (("0042", "s"), (FORMULA, "s"))

    site.shop.requests.clear()
    shown = site.command("reconcile", "items", "--last", "--out", str(site.folder / "found.csv"))
    (row,) = csv.DictReader((site.folder / "found.csv").read_text("utf-8-sig").splitlines())
    assert (shown.exit_code, row["Theirs"], site.shop.requests) == (1, f"'{FORMULA}", [])
    for wrong in ("found.pdf", "nowhere/found.csv"):
        assert site.command("reconcile", "items", "--out", str(site.folder / wrong)).exit_code == 2

    site.workspace.erase("0042")
    assert FORMULA not in site.stored_text()


def test_new_findings_alert_and_old_ones_do_not(site):
    site.run()
    first, second = site.codes()[1:3]
    proof = reconcile(site)
    edit(site, first, name="Edited")
    reconcile(site)
    assert alerts(site) == [("drift", False)]
    last = reconcile(site)
    assert alerts(site) == []
    (route,) = site.workspace.status().routes
    assert (route.last_proof.run, route.last_reconcile.run) == (proof.run, last.run)
    assert re.search(
        "Last reconcile: .*1 differs\nLast proven right: 2", site.command("status", "items").stdout
    )

    site.shop.delete("articles", second)
    reconcile(site)
    assert alerts(site) == [("drift", False)]
    reconcile(site, repair=True)
    assert alerts(site) == [("drift", True)]


def test_a_value_that_a_person_has_kept_is_not_repaired(site):
    customer = {
        "id": "customer",
        "path": "BusinessPartners",
        "mappings": [{"to": "CardCode", "from": "ItemCode"}, {"to": "CardName", "from": "ItemName"}],
    }
    site.rest_route([{"ItemCode": "K1", "ItemName": "Ours"}], target="erp", steps=[customer])
    site.run()
    site.erp.update("BusinessPartners", "K1", {"CardName": "Theirs"})
    site.shop.put("products", "K1", {"ItemCode": "K1", "ItemName": "Ours, changed"})
    assert site.run().status == "conflict"

    assert found(reconcile(site, repair=True)) == {"K1": "differs"}
    site.workspace.route("items").resolve("K1", how="theirs")
    assert found(reconcile(site, repair=True), "accepted") == {"K1": "differs"}
    assert site.erp.record("BusinessPartners", "K1")["CardName"] == "Theirs"


def test_what_fails_verify_gets_a_case_and_no_write(site):
    rows = [*ROWS, {"to": "net", "value": Decimal(10), "create_only": True}]
    site.route(step={"mappings": rows, "verify": [when("net", "greater_than", 0)]})
    site.run()
    edit(site, "A00001", net=0)

    (finding,) = reconcile(site, repair=True).findings

    assert (finding.kind, finding.fields[0].field, site.shop.writes) == ("differs", "net", [])
    assert [case.key for case in site.workspace.cases()] == ["A00001"]
