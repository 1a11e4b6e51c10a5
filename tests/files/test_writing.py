"""A file for each record, or one for each run."""

import csv
import io
from datetime import datetime
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from openpyxl import load_workbook

from tests.files.project import ROWS, Folders, price_list, put, route, settings
from tests.site import counts
from waybill import load
from waybill.config import json_codec
from waybill.connectors.spreadsheets import write_table

TEXTS = ["=1+1", "@SUM(A1)", "+49 30 1", "-5", "0042", "<r><t>a</t></r>", "a\r\nb", '<a href="x">&amp;]]>€']


def lines_of(texts):
    records = [{"Article": f"A{n}", "Name": text, "Price": Decimal("-1.5")} for n, text in enumerate(texts)]
    return "".join(json_codec.encode(record).decode() + "\n" for record in records)


def rows_of(file, **dialect):
    return list(csv.reader(io.StringIO(file.read_bytes().decode(), ""), **dialect))


def test_a_record_is_updated_until_it_is_collected_and_then_never_written_again(tmp_path):
    site = Folders(tmp_path)
    site.run(price_list(1, 2))
    (site.out / "A1.json").unlink()
    assert counts(site.run()) == {"skipped": 2}
    assert counts(site.run(price_list(1, 2, price="3"))) == {"succeeded": 1, "review": 1}
    site.route.transfer("A1")
    assert [file.name for file in site.out.iterdir()] == ["A2.json"] and site.written()["A2"]["price"] == 3
    assert "A1.json has been collected" in site.cases()["A1"]
    assert "collects" in str(site.route.reconcile().not_checked)
    site.route.resolve("A1", how="not_there")
    site.run()
    assert (sorted(site.written()), site.cases()) == (["A1", "A2"], {})


def test_no_key_leaves_the_folder_hides_its_file_or_takes_another_ones(tmp_path):
    keys = ["../up", "/root", "..\\up", ".hidden", "a*b", "a%2Ab", "CON", "ä ö", "line\nbreak"]
    site = Folders(tmp_path, {"endpoint": "p.json"})
    put(site.out / "theirs.json", "{}")
    records = [{"Article": key, "Price": 1} for key in [*keys, "theirs", "x" * 300]]
    put(site.inbox / "p.json", json_codec.encode(records))
    before = set(tmp_path.iterdir())
    assert counts(site.run()) == {"succeeded": len(keys), "clarification": 2}
    assert sorted(one.get("sku", "") for one in site.written().values()) == sorted(["", *keys])
    assert set(tmp_path.iterdir()) == before and not list(site.out.glob(".*"))
    assert "ä ö" in site.written() and "already" in site.cases()["theirs"]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "xml", "json", "jsonl"])
def test_a_run_has_one_file_in_which_text_stays_text(tmp_path, extension):
    site = Folders(tmp_path, {"endpoint": "p.jsonl"}, {"path": f"new/prices-*.{extension}"})
    put(site.inbox / "p.jsonl", lines_of(TEXTS))
    assert counts(site.run()) == {"succeeded": len(TEXTS)}
    ((file,), expected) = (site.out / "new").iterdir(), [(text, "-1.5") for text in TEXTS]
    if extension == "csv":
        rows = [tuple(row[1:]) for row in rows_of(file)[1:]]
        expected[:3] = [(f"'{text}", "-1.5") for text in TEXTS[:3]]
    elif extension == "xlsx":
        cells = list(load_workbook(file).active)[1:]
        assert {(name.data_type, price.data_type) for _, name, price in cells} == {("s", "n")}
        rows = [(name.value.replace("_x000D_", "\r"), str(price.value)) for _, name, price in cells]
    elif extension == "xml":
        rows = [(one.findtext("name"), one.findtext("price")) for one in ElementTree.parse(file).getroot()]
    else:
        text = file.read_text("utf-8")
        listed = json_codec.decode(text if extension == "json" else f"[{','.join(text.splitlines())}]")
        rows = [(one["name"], str(one["price"])) for one in listed]
    assert rows == expected


def test_a_file_for_each_run_holds_what_is_due_and_a_bad_record_costs_no_other(tmp_path):
    site = Folders(tmp_path, {"endpoint": "p.jsonl"}, {"path": "p-*.xml", "idempotent": True})
    texts = ["a"] * 1200 + ["bell \x07"]
    for changed in ("a", "a", "b"):
        put(site.inbox / "p.jsonl", lines_of([changed, *texts]))
        site.run()
    assert [len(ElementTree.parse(file).getroot()) for file in sorted(site.out.iterdir())] == [1201, 1]
    assert "U+0007" in site.cases()["A1201"]


def test_a_fixed_name_waits_until_the_earlier_file_is_collected(tmp_path):
    lines = {"list": "lines", "from": "Lines[*]", "mappings": [ROWS[2]]}
    step = {"path": "p.csv", "mappings": [*ROWS[:2], lines], "options": {"decimal": ","}}
    site = Folders(tmp_path, {"options": {"lines": "Lines"}}, step)
    site.run(price_list(1) + "A1,,2\n")
    assert "has not been collected" in site.run(price_list(2)).problems[0].reason
    assert (site.out / "p.csv").read_bytes() == b"sku;name;price\r\nA1;Item 1;1,50\r\nA1;Item 1;2\r\n"
    (site.out / "p.csv").unlink()
    site.run()
    assert rows_of(site.out / "p.csv", delimiter=";")[1:] == [["A2", "Item 2", "1,50"]]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "xml", "jsonl"])
def test_a_list_is_kept_up_to_date(tmp_path, extension):
    site = Folders(tmp_path, {"endpoint": "p.jsonl"}, {"path": f"p.{extension}", "idempotent": True})
    file = site.out / f"p.{extension}"
    for texts in (["=a", "b", "c"], ["=a", "new", "c", "d"]):
        put(site.inbox / "p.jsonl", lines_of(texts))
        site.run()
    merged = content(file)
    if extension != "xml":
        result = site.route.reconcile()
        assert (result.checked, result.findings, result.not_checked) == (4, [], {})
    file.unlink()
    site.run(force=True)
    assert merged == content(file)


def test_a_workbook_has_date_cells_where_the_route_makes_a_date(tmp_path):
    rows = [
        ROWS[0],
        {"to": "day", "from": "Name", "transform": [{"format_date": "iso_date"}]},
        {"to": "time", "from": "Name", "transform": [{"to_datetime": "yyyy-MM-ddTHH:mm:ss"}]},
        {"to": "spelt", "from": "Name", "transform": [{"format_date": "iso_date"}, "to_text"]},
        {"to": "text", "from": "Name"},
    ]
    site = Folders(
        tmp_path, {"endpoint": "p.jsonl"}, {"path": "p.xlsx", "idempotent": True, "mappings": rows}
    )
    texts = ["2026-03-04T00:00:00", "1899-12-30T00:00:00", "2026-03-05T23:59:59"]
    for count in (2, 3):  # the second run keeps the rows of the first
        put(site.inbox / "p.jsonl", lines_of(texts[:count]))
        site.run()
    first, last = map(datetime.fromisoformat, texts[::2])
    assert [row[1:] for row in content(site.out / "p.xlsx")[1:]] == [
        (first, first, "2026-03-04", texts[0]),
        ("1899-12-30", texts[1], "1899-12-30", texts[1]),
        (last.replace(hour=0, minute=0, second=0), last, "2026-03-05", texts[2]),
    ]
    result = site.route.reconcile()
    assert (result.checked, result.findings) == (3, [])


def content(file):
    return list(load_workbook(file).active.values) if file.suffix == ".xlsx" else file.read_bytes()


def test_two_messages_about_one_record_do_not_wait_for_each_other(site):
    site.connect("out", {"type": "files", "url": "out"})
    for number in (1, 2):
        site.shop.put("messages", str(number), {"id": number, "Article": "A", "Price": number})
    source = {"origin": "queue", "endpoint": "messages", "records": "$.items", "message_id": "id"}
    site.write(
        "routes/items.yaml", route({"connection": "shop"} | source, {"path": "*.csv", "idempotent": True})
    )
    assert counts(site.run()) == {"succeeded": 2}
    assert [rows_of(file)[1][2] for file in sorted((site.folder / "out").iterdir())] == ["1", "2"]


def test_a_number_that_excel_would_shorten_is_written_as_text():
    write_table(file := io.BytesIO(), ".xlsx", ["code"], [[340434161094042557], [10**18]])
    assert list(load_workbook(file).active.values)[1:] == [("340434161094042557",), (10**18,)]


@pytest.mark.parametrize(
    ("source", "step", "connection", "message"),
    [
        ({"options": {"archiv": "done"}}, {}, {}, 'no option "archiv"'),
        ({"options": {"archive": "../done"}}, {}, {}, "no folder below"),
        ({"options": {"archive": "done"}, "on_exit": "deactivate"}, {}, {}, "every record would leave"),
        ({"options": {"encoding": "ansi-x"}}, {}, {}, "no encoding"),
        ({"endpoint": "p.xls"}, {}, {}, "does not read this format"),
        ({"endpoint": "../p.csv"}, {}, {}, "stays below"),
        ({"endpoint": "%2E%2E/p.csv"}, {}, {}, "stays below"),
        ({}, {"path": "{{key}}"}, {}, "names no format"),
        ({}, {"bulk": {"path": "all.csv"}}, {}, "files do not have this"),
        ({}, {"path": "p.csv", "idempotent": True, "mappings": ROWS[1:]}, {}, "needs a key"),
        ({}, {}, {"url": "ftp://127.0.0.1/x"}, "no folder"),
        ({}, {}, {"url": "sftp://me:pw@127.0.0.1/x", "username": "me", "password": "${P}"}, "holds a login"),
    ],
)
def test_mistakes_are_findings(tmp_path, source, step, connection, message):
    put(
        tmp_path / "waybill.yaml",
        json_codec.pretty(settings({"in": {"type": "files", "url": "in"} | connection})),
    )
    put(tmp_path / "routes/r.yaml", json_codec.pretty(route(source, step)))
    (error,) = [one for one in load(tmp_path).validate() if one.severity == "error"]
    assert message in error.message
