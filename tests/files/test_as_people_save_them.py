"""A price list gives the clean file's result, or a message that names the cause."""

import csv
import io
import random
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.files.project import ROWS, read, workbook
from tests.site import when

CLEAN = 'Article,Name,Price\n0042,Säge,12.50\nA-7,"Nail, 5""",1234.5\n'
GERMAN = 'Article;Name;Price\r\n0042;Säge;12,50\r\nA-7;"Nail, 5""";1.234,50\r\n'
CELLS = [["Article", "Name", "Price"], ["0042", "Säge", 12.5], ["A-7", 'Nail, 5"', 1234.5]]
RESULT = [
    {"sku": "0042", "name": "Säge", "price": Decimal("12.5")},
    {"sku": "A-7", "name": 'Nail, 5"', "price": Decimal("1234.5")},
]
COMMA = {"separators": {"decimal": ",", "thousands": "."}}

SAME = {
    "clean": CLEAN,
    "german": GERMAN,
    "byte order mark": "\ufeff" + GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    "declared separator": "sep=;\r\n" + GERMAN,
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "other case": CLEAN.replace("Article,Name,Price", " ARTICLE ,name,pRice"),
    "empty rows": "\n" + GERMAN.replace("\r\n", "\r\n;;\r\n\r\n"),
    "title": "Prices, net, as of March, 2026, in EUR\nArticle;all\n\n" + GERMAN,
    "empty columns": "".join(f";{line};;\n" for line in GERMAN.splitlines()),
    "separator at each row's end": CLEAN.replace("0\n", "0,\n").replace("5\n", "5,\n"),
    "header again": CLEAN.replace("\nA-7", "\nArticle,Name,Price\nA-7"),
    "row twice": CLEAN.replace("\nA-7", "\n0042,Säge,12.50\nA-7"),
    "other order": 'Price,Note,Article,Name\n12.50,x,0042,Säge\n"1,234.50",,A-7,"Nail, 5"""\n',
    "exponent": CLEAN.replace("12.50", "1.250E+01"),
    "swiss": GERMAN.replace("1.234,50", "1'234.50").replace("12,50", "12.50"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_csv_gives_the_clean_result(tmp_path, form):
    assert read(tmp_path, SAME[form]) == read(tmp_path, SAME[form], **COMMA) == RESULT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GERMAN.encode("cp1252"), 'prices.csv: it is not UTF-8 text behind "0042;S"; save it as UTF-8'),
        (GERMAN.encode("utf-16"), "it is not UTF-8 text"),
        (GERMAN.encode("utf-16-le").replace(b"\xe4", b"a"), "it is not text in this encoding"),
        ("", "it is empty"),
        (" \n\n", "it is empty"),
        (CLEAN.replace("Price", "Prize"), 'line 1: there is no column "Price": the header has "Article", '),
        (CLEAN.replace("Name", "price ,Name").replace("Price", "PRICE"), '2 columns are called "Price"'),
        (CLEAN.partition("\n")[2], 'there is no column "Article"'),
        (CLEAN[:-12], "line 3: the row is not valid CSV"),
        (CLEAN[:27], "line 2: it ends in the middle of a row"),
        (CLEAN.rstrip().replace("Säge", "x" * (4101 - len(CLEAN.rstrip().encode()))), "seems to be cut"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) and "\n" not in value else "file",
)
def test_a_csv_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    assert cause in read(tmp_path, content)


def test_another_encoding_is_an_option(tmp_path):
    for encoding in ("windows-1252", "utf-16"):
        assert read(tmp_path, GERMAN.encode(encoding), source={"options": {"encoding": encoding}}) == RESULT


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("B,Saw,12,50", "the row has 4 cells, and the header 3"),
        ("B,Saw, long,", "the row has 4 cells, and the header 3"),
        ("B,12.50", "the row has 2 cells, and the header 3"),
        ("B,Saw,on request", '"on request" is not a number'),
        ("4.00638E+12,Saw,1", '"4.00638E+12" has lost digits in a spreadsheet'),
        ("Total:,,1247", "seems to be a row of sums"),
    ],
)
def test_a_bad_row_names_file_and_row_and_costs_no_other(tmp_path, row, cause):
    *others, problem = read(tmp_path, f"{CLEAN}\n{row}\n")
    assert others == RESULT and cause in problem and problem.endswith("(prices.csv, row 5)")


def test_two_rows_with_one_key_and_other_values_are_sent_neither(tmp_path):
    problem, other = read(tmp_path, CLEAN + "0042,Säge,99\n" + CLEAN.splitlines()[2] + "\n")
    assert "row 4 has the same key and other values" in problem and other == RESULT[1]


@pytest.mark.parametrize(
    ("others", "options", "company", "expected"),
    [
        ("2,5", {}, {}, 1250),
        ("2.5", {}, COMMA, Decimal("1.25")),
        ("2", {"decimal": ","}, {}, 1250),
        ("2", {}, {"separators": {"decimal": "."}}, Decimal("1.25")),
        ("2", {}, COMMA, None),
        ("2", {}, {}, None),
        ("2,5\nC;c;2.5", {}, {}, None),
    ],
)
def test_a_number_with_two_readings_is_never_guessed(tmp_path, others, options, company, expected):
    content = f"Article;Name;Price\nA;a;1.250\nB;b;{others}\n"
    first = read(tmp_path, content, source={"options": options}, **company)[0]
    assert first["price"] == expected if expected else '"1.250" could be 1.25 or 1250' in first


def test_the_proof_of_a_separator_may_stand_thousands_of_rows_further_down(tmp_path):
    rows = "".join(f"B{number};b;7\n" for number in range(2100))
    assert read(tmp_path, f"Article;Name;Price\nA;a;1.250\n{rows}C;c;0,5\n")[0]["price"] == 1250


def test_two_numbers_in_one_cell_shift_no_other_price(tmp_path):
    problem, other = read(tmp_path, "Article;Name;Price\nA;a;1,5 2,5\nB;b;3,5\n")
    assert '"1,5 2,5" is not a number' in problem and other["price"] == Decimal("3.5")


def test_a_cell_is_text_unless_the_route_calculates_with_it(tmp_path):
    content = "Article;Zip;Price;Size;Stock;Day\n1.10;10115;1.012,50;1,2;0,00;4.3.2026 7:05\n"
    rows = [
        {"to": "sku", "from": "Article", "key": True},
        {"to": "zip", "from": "Zip", "if": [when("Zip", "equals", 10115)]},
        {"to": "price", "from": "Price"},
        {"to": "size", "from": "Size", "transform": ["to_text"]},
        {"to": "sold_out", "value": True, "if": [when("Stock", "equals", 0)]},
        {"to": "day", "from": "Day", "transform": [{"format_date": "yyyy-MM-dd HH:mm"}]},
    ]
    expected = {"sku": "1.10", "zip": "10115", "price": "1012.50", "size": "1,2", "sold_out": True}
    assert read(tmp_path, content, rows=rows, **COMMA) == [expected | {"day": "2026-03-04 07:05"}]
    assert "is ambiguous" in read(tmp_path, content.replace("4.3.2026", "4/3/2026"), rows=rows)[0]


def test_any_text_survives_any_separator_and_quoting(tmp_path):
    dice = random.Random(20)
    for _ in range(25):
        names = [f"x{''.join(dice.choices(LETTERS, k=dice.randrange(9)))}x" for _ in range(6)]
        quoting, text = dice.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), io.StringIO()
        writer = csv.writer(text, delimiter=dice.choice(";,\t|"), quoting=quoting)
        writer.writerows([CELLS[0], *([f"0{n}", name, "1.5"] for n, name in enumerate(names))])
        assert [one["name"] for one in read(tmp_path, text.getvalue())] == names


LETTERS = [*";,\t|\"' \nä€😀=", "\r\n"]


def changed(**cells):
    def change(sheet):
        for name, value in cells.items():
            sheet[name], sheet[name].number_format = value if type(value) is tuple else (value, "General")

    return change


def with_sheet(rows, state="visible"):
    def change(sheet):
        other = sheet.parent.create_sheet("Other", 0)
        other.sheet_state = state
        for row in rows:
            other.append(row)

    return change


def repacked(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    assert old in b"".join(map(zipfile.ZipFile(io.BytesIO(content)).read, source.namelist()))
    return file.getvalue()


def test_a_workbook_gives_the_clean_result(tmp_path):
    formula = workbook(CELLS, changed(C2="=25/2"))
    forms = {
        "clean": workbook(CELLS),
        "title, margin, empty rows": workbook([["Prices"], [], *([None, *row] for row in CELLS), [" "]]),
        "zeros by format": workbook(CELLS, changed(A2=(42, "0000"))),
        "number as text": workbook(CELLS, changed(C2="12,50 ", A1="ARTICLE")),
        "binary noise": workbook(CELLS, changed(C2=(12.500000000000002, '#,##0.00 "€"'))),
        "note beside it": workbook(CELLS, changed(F2="ask Tom", F9="#N/A")),
        "cover sheet": workbook(CELLS, with_sheet([["Our prices"], ["Article", "see there"]])),
        "hidden copy": workbook(CELLS, with_sheet(CELLS[:2], "hidden")),
        "formula": repacked(formula, b"<v />", b"<v>12.5</v>"),
        "too few rows stated": repacked(workbook(CELLS), b'ref="A1:C3"', b'ref="A1"'),
    }
    assert {form: read(tmp_path, one, "p.xlsx") for form, one in forms.items()} == dict.fromkeys(
        forms, RESULT
    )


def test_a_workbook_names_the_cause(tmp_path):
    twice = workbook(CELLS, with_sheet(CELLS[:2]))
    for content, cause in [
        (workbook(CELLS, changed(C2="#N/A")), "Price holds Excel's error #N/A (p.xlsx, row 2)"),
        (workbook(CELLS, changed(C2="=25/2")), "Price is a formula that has no result yet"),
        (workbook(CELLS, changed(A2=3.40434161094e17)), "Article has more than 15 digits"),
        (workbook(CELLS, changed(C2=(date(2026, 5, 12), "d. mmm"))), '"2026-05-12" is not a number'),
        (twice, 'the sheets "Other" and "Sheet" have the same columns'),
        (workbook(CELLS)[:-300], "it is cut, or no Excel workbook"),
        (repacked(workbook(CELLS), b"</sheetData>", b""), "the workbook is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "it has a password, or Excel's old format"),
        (workbook([]), "it is empty"),
    ]:
        assert cause in str(read(tmp_path, content, "p.xlsx"))
    assert read(tmp_path, twice, "p.xlsx", source={"options": {"sheet": "sheet"}}) == RESULT


def test_merged_cells_dates_and_codes_of_a_workbook_read_as_shown(tmp_path):
    cells = [CELLS[0], [4006381333931, datetime(2026, 3, 4), 1.25], [7, True, None]]  # noqa: DTZ001
    assert read(tmp_path, workbook(cells, lambda sheet: sheet.merge_cells("C2:C3")), "p.xlsx", **COMMA) == [
        {"sku": "4006381333931", "name": "2026-03-04", "price": Decimal("1.25")},
        {"sku": "7", "name": "true", "price": Decimal("1.25")},
    ]


def test_a_column_may_be_declared_optional(tmp_path):
    options = {"options": {"optional": "Name"}}
    assert read(tmp_path, "Article,Price\nA,2\n", source=options, rows=ROWS) == [{"sku": "A", "price": 2}]
