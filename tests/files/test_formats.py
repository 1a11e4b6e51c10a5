"""Documents with lines, from tables, XML and JSON; and the limits on a file."""

import io
import os
import zipfile
from decimal import Decimal

import pytest

from tests.files.project import ROWS, Folders, put, read, workbook
from waybill.connectors.files import limits

LINE = [{"to": "item", "from": "Item"}, {"to": "count", "from": "Count", "transform": ["to_decimal"]}]
ORDERS = [
    {"no": "007", "to": "Ann", "lines": [{"item": "A", "count": 2}, {"item": "B", "count": Decimal("0.5")}]},
    {"no": "008", "to": "Bo & Co", "lines": [{"item": "C", "count": 1}]},
]
XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<o:Orders xmlns:o="urn:x" made="heute früh"><o:Sender>Us</o:Sender>
  <o:Order><No>007</No><To>Ann</To><Line><Item>A</Item><Count>2</Count></Line>
    <Line><Item>B</Item><Count>0.5</Count></Line></o:Order>
  <o:Order><No>008</No><To><![CDATA[Bo & Co]]></To><Line><Item>C</Item><Count>1</Count></Line></o:Order>
</o:Orders>"""
FIRST = '{"No": "007", "To": "Ann", "Line": [{"Item": "A", "Count": 2}, {"Item": "B", "Count": 0.5}]}'
SECOND = '{"No": "008", "To": "Bo & Co", "Line": [{"Item": "C", "Count": 1}]}'
TABLE = "No;To;Item;Count\n007;Ann;A;2\n007;;B;0,5\n008;Bo & Co;C;1\n"


def orders(root, content, name, **source):
    rows = [{"to": "no", "from": "No", "key": True}, {"to": "to", "from": "To"}]
    rows += [{"list": "lines", "from": "Line[*]", "mappings": LINE}]
    options = {"options": {"lines": "Line"}} if name.endswith(("csv", "xlsx")) else {}
    return read(root, content, name, source={"key": "No"} | options | source, rows=rows)


def test_each_format_gives_the_same_orders(tmp_path):
    header, one, two, other = TABLE.splitlines()
    for name, content in [
        ("o.csv", TABLE),
        ("o.csv", "\n".join([header, one, other, two, ""])),
        ("o.xlsx", workbook([line.split(";") for line in TABLE.splitlines()])),
        ("o.xml", XML.encode("latin-1")),
        ("o.json", f"\ufeff[{FIRST}, {SECOND}]"),
        ("o.json", f'{{"count": 2, "data": {{"orders": [{FIRST}, {SECOND}]}}}}'),
        ("o.jsonl", f"{FIRST}\r\n\r\n{SECOND}"),
    ]:
        assert sorted(orders(tmp_path, content, name), key=str) == ORDERS, content
    assert orders(tmp_path, XML.encode("latin-1"), "o.xml", records="$.Orders.Order[1]") == ORDERS[1:]
    assert orders(tmp_path, FIRST, "o.json") == ORDERS[:1]


def test_a_filter_in_brackets_compares_numbers(tmp_path):
    rows = [{"to": "no", "from": "No", "key": True}, {"to": "few", "from": "Line[?@.Count<1].Item"}]
    for name, content, options in [("o.csv", TABLE, {"lines": "Line"}), ("o.xml", XML.encode("latin-1"), {})]:
        found = read(tmp_path, content, name, source={"key": "No", "options": options}, rows=rows)
        assert found == [{"no": "007", "few": "B"}, {"no": "008"}]


def test_a_named_value_hands_its_use_on_to_its_column(tmp_path):
    site = Folders(
        tmp_path,
        step={
            "values": [{"to": "net", "from": "Price"}],
            "mappings": [ROWS[0], {"to": "gross", "from": "Values.net", "transform": [{"multiply": 2}]}],
        },
    )
    site.run("Article;Price\nA;1.250\nB;0,5\n")
    assert {key: one["gross"] for key, one in site.written().items()} == {"A": 2500, "B": 1}


def test_a_document_whose_lines_lie_on_two_pages_is_whole(tmp_path):
    rows = "".join(f"{number // 7};Ann;I{number};1\n" for number in range(2100))
    documents = orders(tmp_path, f"No;To;Item;Count\n{rows}0;Ann;late;1\n", "o.csv")
    assert {one["no"]: len(one["lines"]) for one in documents} == {str(n): 7 for n in range(300)} | {"0": 8}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("007;Bob;B;1", "To is different in row 3, which has the same key (o.csv, row 2 to row 3)"),
        ("007;Ann;B;1;5", "row 3: the row has 5 cells"),
        (";;B;1", "row 3 has no key, and may be one of its lines"),
    ],
)
def test_a_document_never_goes_without_one_of_its_lines(tmp_path, row, cause):
    first, *_, last = orders(tmp_path, TABLE.replace("007;;B;0,5", row), "o.csv")
    assert cause in first and last == ORDERS[1]


def test_an_empty_list_is_none_and_a_file_of_another_shape_is_named(tmp_path):
    for name, content in [("o.xml", '<Orders made="today"/>'), ("o.json", '{"made": "today", "orders": []}')]:
        assert orders(tmp_path, content, name) == []
    assert 'no records with the field "No"' in orders(tmp_path, "<a><b><Nr>1</Nr></b></a>", "o.xml")
    assert "no records at source.records" in orders(tmp_path, FIRST, "o.json", records="$.orders")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("o.xml", XML.encode("latin-1")[:-30], "o.xml, line 5: it is not valid XML"),
        ("o.json", f"[{FIRST}, {SECOND}", "it is not valid JSON"),
        ("o.jsonl", f"{FIRST}\n{SECOND[:-9]}", "o.jsonl, line 2: it is not valid JSON"),
        ("o.xml", "<a>" * 100_000 + "</a>" * 100_000, "nested more than 64 levels"),
        ("o.json", "[" * 100 + "]" * 100, "nested more than 64 levels"),
        ("o.json", "[" * 100_000 + "]" * 100_000, "nested more than 64 levels"),
        ("o.xml", '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><a><No>&y;</No></a>', "no entities"),
        ("o.csv", "No;To;Item;Count" + ";x" * 1000, "more than 1,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cut_file_and_one_past_a_limit_give_no_record(tmp_path, name, content, cause):
    assert cause in orders(tmp_path, content, name)


def test_xml_loads_nothing_from_outside(tmp_path):
    put(own := tmp_path / "own.txt", "private")
    put(definition := tmp_path / "own.dtd", '<!ENTITY x "private">')
    entity = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{own.as_uri()}">]><a><No>1</No><To>&x;</To></a>'
    assert "declare no entities" in orders(tmp_path, entity, "o.xml")
    declared = f'<!DOCTYPE a SYSTEM "{definition.as_uri()}"><a><No>1</No><To>&x;</To></a>'
    assert "private" not in str(orders(tmp_path, declared, "o.xml"))


def test_size_and_unpacked_size_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("tests.files.project.put", lambda path, _: os.utime(path, (1, 1)))
    put(large := tmp_path / "in/o.xml", "")
    os.truncate(large, 101 * limits.MB)
    assert "it has 101 MB, and the limit is 100 MB" in orders(tmp_path, None, "o.xml")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        packed.writestr("xl/sharedStrings.xml", "")
        packed.infolist()[0].file_size = 501 * limits.MB
    put(tmp_path / "in/o.xlsx", file.getvalue())
    assert "unpacked, it has 501 MB, and the limit is 500 MB" in orders(tmp_path, None, "o.xlsx")
