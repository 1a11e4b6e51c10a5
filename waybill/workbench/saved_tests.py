"""Runs the saved mapping tests of a project through the test panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, walk
from waybill.config.model import Model, Text, parse_model
from waybill.config.project import Project
from waybill.config.variables import Filler
from waybill.config.yaml_file import read_yaml
from waybill.workbench.differences import differences, field_name
from waybill.workbench.known_keys import STANDS_IN
from waybill.workbench.panel import ABSENT, MapError, MapResult, Panel, Trial, brief


class ExpectedError(Model):
    target: Text
    step: Text | None = None
    message: Text | None = Field(None, description="A part of the message.")

    def matches(self, error: MapError) -> bool:
        same_row = error.target == self.target and self.step in (None, error.step)
        return same_row and (self.message or "") in error.message


class SavedCase(Model):
    name: Text
    record: dict[str, Any]
    event_type: Literal["Create", "Change", "Delete"] | None = None
    enrichments: dict[str, Any] = {}
    sub_objects: dict[str, Any] = {}
    responses: dict[str, Any] = Field({}, description="By step id.")
    keys: dict[str, dict[str, Any]] = Field({}, description="By route: source keys with their target keys.")
    documents: dict[str, Any] = Field({}, description="By step id; a list for `for_each`; null if skipped.")
    in_filter: bool | None = Field(None, description="Whether the record passes the source's filter.")
    dispatched: list[Text] | None = Field(None, description="The routes that a dispatch route hands it to.")
    errors: list[ExpectedError] = Field([], description="All of them; any other fails the case.")
    ignore: list[Text] = Field([], description="Fields that are not compared, as in article.prices[*].id.")

    @property
    def trial(self) -> Trial:
        return Trial(
            self.record, self.event_type, self.enrichments, self.sub_objects, self.responses, self.keys
        )


class SavedTests(Model):
    route: Text
    cases: list[SavedCase] = Field(min_length=1)


@dataclass(frozen=True)
class CaseResult:
    file: str
    line: int
    name: str
    passed: bool
    failures: list[Finding]


def run_saved_tests(root: Path, files: Sequence[str] = ()) -> list[CaseResult]:
    """Raises ConfigError for mistakes in the test files or in the routes that they name."""
    project = Project.read(root)
    root, fill = project.folder, Filler(root)
    panels: dict[str, Panel] = {}
    mistakes: list[Finding] = []
    runnable = []
    for path in _test_files(root, files):
        name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
        place = read_yaml(path, Place(name, mistakes), fill=fill)
        if not place or not (tests := parse_model(SavedTests, place.document, place)):
            continue
        if tests.route not in project.route_files:
            place.at("route").unknown("route", tests.route, project.route_files)
            continue
        panel = panels[tests.route] = panels.get(tests.route) or Panel(project, tests.route)
        for index, case in enumerate(tests.cases):
            _check_case(case, panel, place.at("cases", index))
            runnable.append((case, panel, place.at("cases", index)))
    if mistakes:
        raise ConfigError("no test was run", sorted(mistakes))
    return [_run(case, panel, replace(place, findings=[])) for case, panel, place in runnable]


def _test_files(root: Path, files: Sequence[str]) -> list[Path]:
    if files:
        return [(root / file if (root / file).exists() else Path(file)).resolve() for file in files]
    visible = sorted((root / "tests").rglob("[!.]*"))
    if not (found := [path for path in visible if path.suffix.lower() in (".yaml", ".yml")]):
        raise ConfigError("there are no saved tests; put them in tests/NAME.yaml")
    return found


def _check_case(case: SavedCase, panel: Panel, place: Place) -> None:
    if not (case.documents or case.errors) and case.in_filter is None and case.dispatched is None:
        place.error("the case expects nothing", "add `documents` or `errors`")
    for step in case.documents:
        if step not in panel.step_ids:
            place.at("documents", step).unknown("step", step, panel.step_ids)
    for problem in panel.unused_input(case.trial):
        place.error(problem)


def _run(case: SavedCase, panel: Panel, place: Place) -> CaseResult:
    panel.keys.stands_in = True
    result = panel.map(case.trial)
    if not all(any(map(expected.matches, result.errors)) for expected in case.errors):
        panel.keys.stands_in = False  # the case may expect a row to fail for want of a key
        result = panel.map(case.trial)
    _compare_documents(case, result, place.at("documents"))
    for index, expected in enumerate(case.errors):
        if not any(map(expected.matches, result.errors)):
            missed = f"this error was expected for {expected.target}, but did not occur"
            place.at("errors", index).error(missed)
    for error in result.errors if case.in_filter is not False or case.documents else ():
        if not any(expected.matches(error) for expected in case.errors):
            where = ", ".join(filter(None, [error.step, error.target]))
            place.error(f"unexpected error in {where}: {error.message}")
    if case.in_filter is not None and result.in_filter is None:
        place.at("in_filter").error("the filter follows a link, so only `waybill preview` can tell")
    elif case.in_filter not in (None, result.in_filter):
        place.at("in_filter").error(
            f"the record {'passes' if result.in_filter else 'does not pass'} the filter"
        )
    if case.dispatched not in (None, result.dispatched):
        place.at("dispatched").error(f"expected {brief(case.dispatched)}, got {brief(result.dispatched)}")
    for warning in result.warnings if place.findings else ():
        if STANDS_IN in warning:
            place.warn(warning)
    line = walk(place.document, place.trail).position.line
    return CaseResult(place.file, line, case.name, not place.findings, place.findings)


def _compare_documents(case: SavedCase, result: MapResult, place: Place) -> None:
    for step, expected in case.documents.items():
        document = result.documents.get(step)
        if document is None and expected is not None:
            place.at(step).error(f'the step "{step}" gave no document', "if it is skipped, expect null")
            continue
        for trail, wanted, found in differences(expected, document, (step,), case.ignore):
            where = (
                f" at {field_name(trail)}" if wanted is ABSENT else ""
            )  # the finding names what the file has
            place.at(*trail).error(f"expected {_shown(wanted)}{where}, got {_shown(found)}")


def _shown(value: Any) -> str:
    return "nothing" if value is ABSENT else brief(value)
