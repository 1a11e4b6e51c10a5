"""The test panel: maps one record with the draft, and touches no system and no state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, errors_among, suggestion
from waybill.config.model import as_list
from waybill.config.project import Project
from waybill.mapping import MappingFailed, Message, exact_copy, is_empty
from waybill.planning.route_checks import check_route
from waybill.planning.route_plan import RoutePlan
from waybill.planning.step_plan import StepPlan
from waybill.planning.validation import known_structures
from waybill.tasks.job import CHANGE, CREATE, DELETE, new_message
from waybill.workbench.pasted import as_message
from waybill.workbench.result import MapError, MapResult

__all__ = ["MapResult", "Panel", "Trial", "map_record"]

_EVENT_TYPES = (CREATE, CHANGE, DELETE)


@dataclass(frozen=True)
class Trial:
    """The record may be a whole internal message; what is given beside it wins over its parts."""

    record: Any
    event_type: str | None = None
    enrichments: Mapping[str, Any] = field(default_factory=dict)
    sub_objects: Mapping[str, Any] = field(default_factory=dict)
    responses: Mapping[str, Any] = field(default_factory=dict)


def map_record(root: Path, route_id: str, trial: Trial) -> MapResult:
    return Panel(Project.read(root), route_id).map(trial)


class Panel:
    """A route of the draft, compiled as for a run. Raises ConfigError for its mistakes."""

    def __init__(self, project: Project, route_id: str) -> None:
        findings: list[Finding] = []
        route, place = project.route(route_id, findings)
        if route:
            check_route(project, route, place)
            self._plan = RoutePlan(project, route, place, known_structures(project))
        self._own_findings = sorted(findings)
        findings = sorted([*project.findings, *findings])
        if route is None or errors_among(findings):
            raise ConfigError(f'the route "{route_id}" cannot be tried until that is corrected', findings)
        self._route = route
        self.step_ids = [step.id for step in route.steps]

    def map(self, trial: Trial) -> MapResult:
        message = _message(trial)
        warnings = [*map(str, self._own_findings), *self.unused_input(trial)]
        result = MapResult(self._route.steps, warnings=warnings)
        if self._plan.imports:
            message["EventType"] = CHANGE
        for step, plan in zip(self._route.steps, self._plan.steps, strict=True):
            _map_step(plan, message, result)
            if step.id in result.documents:
                message["Steps"].setdefault(step.id, exact_copy(step.sample_response))
        return result

    def unused_input(self, trial: Trial) -> list[str]:
        """A misspelt name would otherwise look like an empty value."""
        queries = [query.name for query in self._route.additional_data]
        unused = [
            f'the route has no {kind} "{name}"; {suggestion(str(name), known)}'
            for kind, given, known in [
                ("step", trial.responses, self.step_ids),
                ("additional data", trial.enrichments, queries),
            ]
            for name in given
            if name not in known
        ]
        if self._plan.imports and _event_type(trial.event_type) not in (None, CHANGE):
            unused.append("on an import the event type is always Change")
        return unused


def _message(trial: Trial) -> Message:
    try:
        pasted = as_message(exact_copy(trial.record))
        message = new_message(pasted["OriginalPayload"])
        given = {"Enrichments": trial.enrichments, "SubObjects": trial.sub_objects, "Steps": trial.responses}
        for part, entries in given.items():
            earlier = pasted.get(part) or {}
            if not isinstance(earlier, dict) or not isinstance(entries, Mapping):
                raise ConfigError(f'{part} must be an object of names, as in {{"name": ...}}')
            message[part] = earlier | exact_copy(dict(entries))
    except MappingFailed as failure:
        raise ConfigError(f"the input cannot be used: {failure}") from None
    for part in ("Enrichments", "SubObjects"):  # in a run each is a list, even of one record
        message[part] = {name: [] if rows is None else as_list(rows) for name, rows in message[part].items()}
    message["EventType"] = _event_type(trial.event_type or pasted.get("EventType"))
    return message


def _event_type(given: object) -> str | None:
    name = str(given).capitalize() if given else None
    if name and name not in _EVENT_TYPES:
        raise ConfigError(f'no event type "{given}"; {suggestion(name, _EVENT_TYPES)}')
    return name


def _map_step(step: StepPlan, message: Message, result: MapResult) -> None:
    try:
        if step.applies and not step.applies(message):
            result.skipped.append(step.id)
            return
    except MappingFailed as failure:
        result.errors.append(MapError(step.id, "if", str(failure)))
        return
    if step.elements is None:
        result.documents[step.id] = _document(step, message, "", result)
        return
    try:
        elements = step.elements.messages(message)
    except MappingFailed as failure:
        result.errors.append(MapError(step.id, "for_each", str(failure)))
        return
    result.documents[step.id] = [
        _document(step, one, f"[{index}].", result) for index, one in enumerate(elements)
    ]


def _document(step: StepPlan, message: Message, prefix: str, result: MapResult) -> dict[str, Any]:
    mapped, key_row = step.document(message), step.key_row
    result.errors += [MapError(step.id, prefix + error.target, error.message) for error in mapped.errors]
    if key_row and is_empty(mapped.key) and all(error.target != key_row.to for error in mapped.errors):
        result.errors.append(MapError(step.id, prefix + key_row.to, "the key is empty"))
    return mapped.document
