from types import SimpleNamespace

import pytest

from waybill.console.rendering import render
from waybill.console.wording import sentence
from waybill.operations.status import KeyFigures, PeriodFigures


def test_key_figures_are_compared_with_the_day_before():
    figures = KeyFigures(PeriodFigures(1500, 2.5, 0.2, False, 12), PeriodFigures(1200, 4.0, 0.2, False, 1))
    route = SimpleNamespace(route="items", open_cases=0, backlog=0, figures=figures)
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
