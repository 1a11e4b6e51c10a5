import re
from types import SimpleNamespace

import pytest

from tests.console.catalogues import missing_page_texts, missing_phrases, page_texts, strings
from waybill.console.explanations import explain
from waybill.console.language import catalogue, preferred_language, speaking
from waybill.console.phrases import translated
from waybill.console.rendering import render
from waybill.console.wording import sentence
from waybill.operations.status import KeyFigures, PeriodFigures


def test_key_figures_are_compared_with_the_day_before():
    figures = KeyFigures(PeriodFigures(1500, 2.5, 0.2, False, 12), PeriodFigures(1200, 4.0, 0.2, False, 1))
    route = SimpleNamespace(route="items", open_cases=0, backlog=0, transmitted=0, figures=figures)
    page = render("route_figures", route=route).body.decode()
    for text in ("↑ Up from 1,200", "↓ Down from 4%", "→ As the day before", "200 ms", "slowest 12 s"):
        assert text in page


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "the service no longer knows this run; see `waybill status`",
            "The service no longer knows this run.",
        ),
        ("name: a value is required", "name: a value is required."),
        ("", ""),
    ],
)
def test_messages_become_sentences_without_commands(message, shown):
    assert sentence(message) == shown


def test_no_german_is_missing_or_left_over_and_each_has_the_values_of_its_english():
    """`python -m tests.console.catalogues` lists what is missing."""
    assert (missing_page_texts(), list(missing_phrases())) == ([], [])
    assert {one.id for one in catalogue("de", "pages") if one.id} == set(page_texts())
    for entry in [*catalogue("de", "pages"), *catalogue("de", "phrases")]:
        for pair in zip(strings(entry.id), strings(entry.string), strict=True) if entry.id else ():
            english, german = (sorted(re.findall(r"%\(\w+\)s|\{\w+\}", text)) for text in pair)
            assert english == german, pair


def test_each_phrase_is_recognised_as_itself():
    samples = {
        "count": ("1,200", "1.200"),
        "total": ("7", "7"),
        "time": ("3 days", "3 Tagen"),
        "day": ("2026-12-31", "31.12.2026"),
    }
    for entry in filter(lambda one: one.id, catalogue("de", "phrases")):
        names = re.findall(r"\{(\w+)\}", entry.id)
        english, german = (
            text.format(**{name: samples.get(name, (f"X{name}",) * 2)[side] for name in names})
            for side, text in enumerate([entry.id, entry.string])
        )
        with speaking("de"):
            assert translated(f"Field: {english}; HTTP 400") == f"Field: {german}; HTTP 400"


@pytest.mark.parametrize(
    ("message", "german"),
    [
        (
            '2,000 records did not get through: L[0].Tax: "a; b: {c}" is not in the table "vat"; '
            "N: the key is empty",
            '2.000 Datensätze sind nicht angekommen: L[0].Tax: "a; b: {c}" steht nicht in der Tabelle „vat“; '
            "N: der Schlüssel ist leer.",
        ),
        (
            "the target no longer has it (HTTP 404: no such thing); to create it again, "
            'resolve it as "not there"',
            "Das Zielsystem hat den Datensatz nicht mehr (HTTP 404: no such thing); "
            "um ihn neu anzulegen, wählen Sie „Ist nicht vorhanden“.",
        ),
        (
            'the connection "erp" is blocked, because "erp" refused the login. '
            "Correct its settings or, to try the same again: waybill resume erp",
            "Die Verbindung „erp“ ist gesperrt: „erp“ hat die Anmeldung abgelehnt.",
        ),
        ("HTTP 400, code -10: Item is inactive", "HTTP 400, code -10: Item is inactive."),
    ],
)
def test_a_stored_reason_is_told_in_german_around_the_systems_own_words(message, german):
    with speaking("de"):
        assert sentence(message) == german


def test_a_missing_table_value_names_the_table_and_the_value():
    words = explain("clarification", 'VatGroup: "DE 7%" is not in the table "vat"', "shop", "erp")
    assert words.happened == "The value table “vat” has no entry for “DE 7%”"


@pytest.mark.parametrize(
    ("header", "language"),
    [("de-AT,en;q=0.8", "de"), ("fr, en-GB;q=0.9, de;q=0.8", "en"), ("", "en"), ("*", "en")],
)
def test_the_browser_chooses_the_language(header, language):
    assert preferred_language(header) == language
