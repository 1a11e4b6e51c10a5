"""What needs no server."""

import ast
import random
import re
import string
from dataclasses import replace
from datetime import date

import pytest

from tests.site import REPOSITORY
from waybill.config.errors import ConfigError
from waybill.engine.live import Recorder
from waybill.flows.parameters import parameters_of, request_from
from waybill.flows.results import result_of
from waybill.flows.summary import plain, summary
from waybill.flows.switches import timing_from
from waybill.operations.runs import run_route
from waybill.planning.request import RunRequest


@pytest.mark.parametrize(
    "request_",
    [
        RunRequest(),
        RunRequest("full", cleanup=True, force=True),
        RunRequest("queue", max=5),
        RunRequest("targeted", keys=("01067", "a,b")),
        RunRequest("targeted", keys=("A1",), retry=True),
        RunRequest("reconcile", repair=True, since=date(2027, 1, 1)),
    ],
)
def test_a_retry_in_prefect_asks_for_the_same_run(request_):
    assert request_from(parameters_of(request_), automatic=True) == replace(request_, automatic=True)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        (RunRequest("cleanup"), "released in the console"),
        (RunRequest("targeted", record={"name": "Erika"}), "does not hold the records"),
        (RunRequest("targeted", jobs=(1,), retry=True), "does not hold the records"),
    ],
)
def test_a_retry_never_becomes_another_run(request_, reason):
    assert "Erika" not in str(parameters_of(request_))
    with pytest.raises(ConfigError, match=reason):
        request_from(parameters_of(request_), automatic=False)


@pytest.mark.parametrize(
    "given", [{"run": "all"}, {"maximum": "many"}, {"dry": True}, {"record": "{"}, {"keys": {}}]
)
def test_wrong_parameters_are_named(given):
    with pytest.raises(ConfigError, match=next(iter(given))):
        request_from(given, automatic=False)


def test_other_systems_words_are_never_markup():
    dice = random.Random(17)
    pieces = [*string.punctuation, "a", " ", "\n", "http://", "HTTPS://", "www.", "x.de", "a@b.de"]
    for _ in range(2000):
        shown = plain("".join(dice.choices(pieces, k=8)))
        assert re.fullmatch(r"(`[\w.:/@+-]+`|&#\d+;|[\w ])*", shown) and "``" not in shown, shown


def test_a_summary_says_how_many_causes_it_leaves_out(site):
    words = dict(
        zip(site.codes(), (f"no {one}x{other}" for one in "abcde" for other in "abcdefgh"), strict=True)
    )
    site.shop.reject = lambda _, article: words[article["sku"]]
    site.workspace.activate()
    recorder, access = Recorder("items", RunRequest(), None), site.workspace.access
    recorder.view.report = run_route(access, "items", RunRequest(), recorder)
    text = summary(result_of([recorder.view], access.call), None)
    assert (text.count("| clarification |"), "20 more causes, of 20 records" in text) == (20, True)
    assert "waybill cases list items" in text


@pytest.mark.parametrize("schedule", [{"cron": "0 6 30 2 *"}, {"cron": "R 6 * * *"}, {"rrule": "FREQ=DAILY"}])
def test_a_schedule_that_cannot_be_foretold_is_not_announced(schedule):
    assert timing_from(schedule) is None


def test_nothing_private_of_prefect_is_used():
    for path in (REPOSITORY / "flows").glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        names = [
            one.attr for one in nodes if isinstance(one, ast.Attribute) and ast.unparse(one.value) != "self"
        ]
        names += [one.arg or "" for one in nodes if isinstance(one, ast.keyword)]
        names += [ast.unparse(one) for one in nodes if isinstance(one, ast.ImportFrom)]
        assert [name for name in names if re.search(r"(^|[ .])_[a-z]", name)] == [], path
