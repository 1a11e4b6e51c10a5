from decimal import Decimal

import pytest

from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.tables import Table, read_table

ENTRIES = {"007": "Dübel, klein", "100": "0,5", "A;B": ""}


@pytest.fixture
def read(tmp_path):
    def read_file(content, name="groups.csv"):
        path, place = tmp_path / name, Place(name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, place), place.findings

    return read_file


@pytest.mark.parametrize(
    "text",
    [
        'source,target\n007,"Dübel, klein"\n100,"0,5"\nA;B,\n',
        '\ufeffQuelle;Ziel\r\n007;Dübel, klein\r\n100;0,5\r\n"A;B";\r\n',
        "from\tto\r007\tDübel, klein\r100\t0,5\rA;B\t",
        'sep=;\nQuelle;Ziel\n007;Dübel, klein\n100;0,5\n"A;B";',
        'Gruppen, Stand März;;\n;;\nQuelle;Ziel;\n007;Dübel, klein;\n;;\n\n100;0,5;\n"A;B";;\n;;\n',
        'Note;Target;Source\nx;Dübel, klein;007\n;0,5;100\n;;"A;B"\n',
        'Groups\n\n,source,target\n, 007 , "Dübel, klein"\n,100,"0,5"\n,A;B,\n,100,"0,5"\n',
    ],
)
def test_csv_as_spreadsheets_save_it(read, text):
    assert read(text) == (Table(entries=ENTRIES), [])


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("a;b\nx;1\n\ny;2\nx;3\n", 5, '"x" has another target on line 2'),
        ("a,b\nx,1\ny,0,5\n", 3, "3 columns"),
        ("a;b\nx;1\n;2\n", 3, "the source is empty"),
        ("a;b\nx;1\ny,2\nz;3\n", 3, "no separator"),
        ('a;b\nx;"1\ny;2\n', 2, "not valid CSV"),
        ("a;b,c\nx;1,5\n", 1, "could be separated"),
        ("100;tools\n101;garden\n", 1, "not a header"),
        ("A-100;tools\nA-7;garden\n", 1, "not a header"),
        ("box;12\npallet;480\n", 1, "not a header"),
        ("Units\n\nStk;piece\nkg;kilo\nSt;piece\n", 3, "not a header"),
        ("DE;Germany\nFR;France\n", 1, "looks like an entry"),
        ("red;rot\n", 1, "no entries"),
        ("a;b;c\n1;2;3\n", 1, "the header has 3 columns"),
        ("only\none\n", 1, "no header"),
        ("", 1, "no header"),
        ("a;b\nx;Dübel\n".encode("cp1252"), 2, "not UTF-8"),
    ],
)
def test_a_doubtful_csv_is_a_finding_at_its_line(read, content, line, cause):
    _, (finding,) = read(content)
    assert (finding.file, finding.line) == ("groups.csv", line) and cause in finding.message


@pytest.mark.parametrize("header", ["Column1;Column2", "SAP B1;Shop", "Land;Name", "SOURCE;TARGET"])
def test_a_header_is_not_taken_for_an_entry(read, header):
    assert read(f"{header}\nDE;Germany\nA1;Austria\n")[1] == []


def test_a_large_table(read):
    table, found = read("source;target\n" + "".join(f"{n:07};{n},5\n" for n in range(100_000)))
    assert (len(table.entries), table.entries["0000042"], found) == (100_000, "42,5", [])


def test_yaml_keeps_types_and_survives_storage(read):
    table, found = read("entries: {007: NO, 1.10: 1.10, tYES: true, 5: 5, none: }\ndefault: 0", "t.yml")
    assert table.entries == {"007": "NO", "1.10": Decimal("1.10"), "tYES": True, "5": 5, "none": ""}
    stored = json_codec.encode(table.model_dump())
    assert stored == b'{"entries":{"007":"NO","1.10":1.10,"tYES":true,"5":5,"none":""},"default":0}'
    assert (Table.model_validate(json_codec.decode(stored)), found) == (table, [])


@pytest.mark.parametrize(("text", "default"), [("entries: {}", None), ("entries: {}\ndefault: ''", "")])
def test_no_default_differs_from_an_empty_one(read, text, default):
    table, _ = read(text, "t.yaml")
    assert Table.model_validate(table.model_dump()).default == default


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("entries:\n  a: 1\n  a: 2", 3, "already stands on line 2"),
        ("entries:\n  a: [1]", 2, "expected text, a number"),
        ("entries: {}\ndefalt: x", 2, 'no option "defalt"'),
        ("", 1, "expected a block"),
    ],
)
def test_a_wrong_yaml_table(read, text, line, cause):
    _, (finding,) = read(text, "t.yaml")
    assert finding.line == line and cause in finding.message
