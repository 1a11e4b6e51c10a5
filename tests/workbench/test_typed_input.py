"""What people type and editors save is read as they meant it, or refused with its cause."""

from decimal import Decimal
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import waybill
from tests.site import when
from waybill import ConfigError
from waybill.config.findings import Mistake
from waybill.config.numerals import column_separators, read_number
from waybill.config.secrets import Secrets

GERMAN = "separators: {decimal: ',', thousands: '.'}\n"
FACTOR = "- {to: gross, value: 100, transform: [{multiply: {from: land, table: factors}}]}"
REST = "source: {connection: shop, endpoint: products, key: sku}\ntarget: shop\n"


def in_germany(desk):
    desk.write("waybill.yaml", GERMAN + (desk.folder / "waybill.yaml").read_text())


def findings(desk):
    return [str(finding) for finding in waybill.load(desk.folder).validate()]


def test_map_a_saved_test_and_a_run_read_a_factor_alike_whatever_the_erps_separators(site):
    site.erp.admin_info |= {"DecimalSeparator": ",", "ThousandsSeparator": "."}
    code = site.codes()[0]
    site.write("tables/factors.csv", f"source,target\nDE,1.19\n{code},1.081\n")
    gross = {
        "to": "gross",
        "value": 100,
        "transform": [{"multiply": {"from": "ItemCode", "table": "factors"}}],
    }
    site.route(rows=[gross], source={"filter": [when("ItemCode", "equals", code)]})
    route = site.workspace.route("items")
    route.save_test({"ItemCode": code}, "before the separators are known")
    assert route.map({"ItemCode": code}).documents["article"]["gross"] == Decimal("108.1")
    site.run()
    assert site.articles()[code]["gross"] == Decimal("108.1")
    assert site.workspace.test()[0].passed


@pytest.mark.parametrize("german", [False, True])
@pytest.mark.parametrize(
    ("other", "factor", "gross"),
    [
        ("1.19", "1.081", "108.1"),
        ("1,19", "1,081", "108.1"),
        ("1,19", "1.081", "108100"),
        ("1.19", "1,081", "108100"),
        ("1.19E+00", "1.081E+00", "108.1"),
        ("0.5", "1'081.5", "108150"),
        ("1.19", "1,08", None),
    ],
)
def test_a_column_has_one_reading(desk, german, other, factor, gross):
    if german:
        in_germany(desk)
    desk.write("tables/factors.csv", f"source;target\nDE;{other}\nCH;{factor}\n")
    route = desk.rows(FACTOR)
    if gross:
        assert route.map({"land": "CH"}).documents["article"]["gross"] == Decimal(gross)
    else:
        assert "different decimal separators" in findings(desk)[0]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.decimals(-(10**7), 10**7, places=3) | st.decimals(0, 10**4, places=0), min_size=1, max_size=4
    ),
    st.sampled_from([".,", ",.", ".'", ", ", ".", ","]),
)
def test_a_column_of_any_country_is_read_rightly_or_refused(numbers, marks):
    spelling = str.maketrans({".": marks[0], ",": marks[1:]})
    texts = [f"{number:,f}".translate(spelling) for number in numbers]
    try:
        reading = column_separators(texts)
    except Mistake as mistake:
        assert "could be" in str(mistake)
    else:
        assert [read_number(text, reading) for text in texts] == numbers


@pytest.mark.parametrize("typed", ["1.500", "'1.500'"])
def test_a_constant_with_two_readings_is_refused_with_or_without_quotes(desk, typed):
    in_germany(desk)
    desk.rows(f"- {{to: a, value: 2, transform: [{{multiply: {typed}}}]}}")
    assert "could be 1.5 or 1500" in findings(desk)[0]


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        ("04.03.2026", [False, True]),
        ("25/3/2026", [False, True]),
        ("2026-03", [False, True]),
        ("3/4/2026", "ambiguous"),
    ],
)
def test_a_local_date_is_a_date_without_a_field_structure(desk, typed, outcome):
    head = REST.replace("key: sku", f"key: sku, filter: [{{field: at, op: at_least, value: {typed}}}]")
    route = desk.rows("- {to: a, value: 1}", head)
    if isinstance(outcome, str):
        assert outcome in findings(desk)[0]
    else:
        assert [route.map({"at": day}).in_filter for day in ("2025-12-10", "2026-06-01")] == outcome


@pytest.mark.parametrize(("typed", "value"), [("4 Mar 2026", "2026-06-01"), ("1.234,5", "900.5")])
def test_a_date_or_number_in_an_unknown_spelling_is_never_ordered_as_text(desk, typed, value):
    route = desk.rows(f"- {{to: a, value: 1, if: [{{field: at, op: at_least, value: '{typed}'}}]}}", REST)
    assert "cannot be compared" in route.map({"at": value}).errors[0].message
    assert route.map({"at": "Zinc"}).documents["article"] == {"a": 1}


@pytest.mark.parametrize("row", ["from: a, transform: [trim]", "transform: [{concat: [Muster, {from: a}]}]"])
def test_false_for_empty_text_never_becomes_the_word(desk, row):
    result = desk.rows(f"- {{to: name, {row}}}", REST).map({"a": False})
    assert result.documents["article"] == {}
    assert "false, which is not text" in result.errors[0].message


def test_a_variable_in_a_table_is_its_value(desk):
    desk.write("tables/ids.csv", "source,target\nshop,${SALES_CHANNEL}\n")
    route = desk.rows("- {to: channel, value: shop, transform: [{table: ids}]}")
    assert "tables/ids.csv:2:1: error: ${SALES_CHANNEL} is not set" in findings(desk)[0]
    desk.write(".env", "SALES_CHANNEL=0190b7\n")
    assert route.map({}).documents["article"] == {"channel": "0190b7"}


SAVED = {
    "with a byte order mark and Windows line ends": lambda text: (
        "\ufeff" + text.replace("\n", "\r\n")
    ).encode(),
    "with old line ends and none at the end": lambda text: text.strip().replace("\n", "\r").encode(),
    "with trailing spaces and empty lines": lambda text: text.replace("\n", "  \n\n").encode(),
}
FILES = {
    ".env": "PLACE=Köln\n",
    "tables/groups.csv": "source;target\nZubehör;Größe\n",
    "routes/items.yaml": f"""{REST}steps:
  - id: a
    path: a
    mappings:
      - {{to: group, value: Zubehör, transform: [{{table: groups}}]}}
      - to: place
        value: in ${{PLACE}}, früh
""",
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_editors_save_it_gives_the_clean_result_or_names_its_encoding(desk, name):
    for file, text in FILES.items():
        desk.write(file, text)
    clean = {"a": {"group": "Größe", "place": "in Köln, früh"}}
    for how, save in SAVED.items():
        (desk.folder / name).write_bytes(save(FILES[name]))
        assert desk.json("map", "items", typed="{}")[1]["documents"] == clean, how
    for encoding in ("cp1252", "utf-16"):
        (desk.folder / name).write_bytes(FILES[name].encode(encoding))
        for command in ("map", "count"):
            printed = desk.command(command, "items", typed="{}").stderr
            assert f"{name}:" in printed
            assert "not UTF-8" in printed


def test_a_decomposed_umlaut_finds_its_entry_and_not_the_default(desk):
    desk.write("tables/t.yaml", normalize("NFD", "entries: {Österreich: AT}\ndefault: other\n"))
    route = desk.rows("- {to: a, from: a, transform: [{table: t}]}")
    assert route.map({"a": "Österreich"}).documents["article"] == {"a": "AT"}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (r"FIRMA\thomas", r"FIRMA\thomas"),
        (r"'FIRMA\thomas'", r"FIRMA\thomas"),
        ("'Sommer #26'", "Sommer #26"),
        ("Sommer#26$x${y}", "Sommer#26$x${y}"),
        (r'"FIRMA\thomas"', None),
        ("Sommer #26", None),
        ("\u201eSommer\u201c", None),
    ],
)
def test_a_value_in_dotenv_is_what_was_typed_or_a_message_without_it(desk, typed, value):
    desk.write(".env", f"A=1\r\nB1_PASSWORD={typed}\r\n")
    if value:
        assert Secrets(desk.folder).text("${B1_PASSWORD}", ()) == value
    else:
        with pytest.raises(ConfigError, match=r"\.env:2: .*B1_PASSWORD") as refusal:
            Secrets(desk.folder).text("${B1_PASSWORD}", ())
        assert not any(word in str(refusal.value) for word in ("Sommer", "homas"))


def test_a_no_break_space_is_blamed_on_its_own_line(desk):
    desk.rows("- {to: a, value: 1}", f"name:\u00a0Artikel\n{REST}")
    assert findings(desk)[0].startswith("routes/items.yaml:1:1: error: this line has a no-break space")


def test_files_with_a_wrong_ending_are_named(desk):
    for name in ("routes/items.yaml.txt", "tables/groups.xlsx", ".env.txt"):
        desk.write(name, "UNSET=1")
    route, table = findings(desk)
    assert all(text in route for text in ("items.yaml.txt", "remove the ending .txt"))
    assert all(text in table for text in ("groups.xlsx", "save it as CSV"))
    assert "items.yaml.txt" in desk.command("map", "items", typed="{}").stderr
    assert ".env.txt to .env" in desk.command("fields").stderr


@pytest.mark.parametrize(
    "zone", ["W. Europe Standard Time", "(UTC+01:00) Amsterdam, Berlin, Bern, Rom, Stockholm, Wien"]
)
def test_a_windows_time_zone_gets_its_name(desk, zone):
    desk.write("waybill.yaml", f'timezone: "{zone}"\n')
    assert findings(desk)[0].endswith(('"Europe/Berlin"?', '"Europe/Amsterdam"?'))
