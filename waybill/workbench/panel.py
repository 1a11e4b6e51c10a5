"""The test panel: maps one record with the draft, touches no system and no state, and shows the result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, errors_among, suggestion
from waybill.config.mappings import ListMapping, Row
from waybill.config.model import as_list
from waybill.config.project import Project
from waybill.config.route import Step
from waybill.mapping import VALUES, MappingFailed, Message, exact_copy, is_empty
from waybill.mapping.selection import getter
from waybill.mapping.targets import ITSELF, by_target, element_mappings, written_target
from waybill.planning.route_plan import RoutePlan
from waybill.planning.samples import as_message
from waybill.planning.step_plan import StepPlan
from waybill.planning.structures import known_structures
from waybill.planning.validation import check_route
from waybill.tasks.dispatch import matching_routes
from waybill.tasks.job import CHANGE, CREATE, DELETE, new_message
from waybill.workbench.known_keys import GivenKeys, KnownKeys, LookUp

COLUMNS = ("Target", "Source", "Value", "Error")

_LINES_SHOWN = 200  # of a step; further ones only if they failed
_CHARACTERS_SHOWN = 200
ABSENT: Any = object()
_EVENT_TYPES = (CREATE, CHANGE, DELETE)


@dataclass(frozen=True)
class MapError:
    step: str
    target: str
    message: str


class Line(NamedTuple):
    target: str
    source: str
    value: str
    error: str = ""


@dataclass(repr=False)
class MapResult:
    steps: Sequence[Step]
    # Partial where a row failed; a list for `for_each`.
    documents: dict[str, Any] = field(default_factory=dict)
    errors: list[MapError] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the steps whose `if` does not hold
    warnings: list[str] = field(default_factory=list)
    in_filter: bool | None = True  # None where it takes the source to tell
    unanswered: list[str] = field(default_factory=list)  # the steps whose response is read, but not given
    dispatched: list[str] | None = None  # of a dispatch route: the routes that would get the record

    @property
    def remarks(self) -> list[str]:
        """What is to be said of the record as a whole."""
        remarks = [error.message for error in self.errors if not error.step]
        if self.in_filter is False:
            remarks.append("A run would leave this record out, because it does not pass the filter.")
        remarks += [
            f'Steps.{step} is empty here. Give a response, or a `sample_response` in the step "{step}".'
            for step in self.unanswered
        ]
        if self.dispatched:
            remarks.append(f"The record is handed to {', '.join(self.dispatched)}.")
        return remarks

    def heading(self, step: Step) -> str:
        if step.id in self.skipped:
            return f"{step.id}: skipped, because its `if` does not hold"
        count = sum(error.step == step.id for error in self.errors)
        return f"{step.id}: partial result, {count} error{'s' * (count > 1)}" if count else step.id

    def lines(self, step: Step) -> list[Line]:
        """One for each target of the step, and of each element of its lists."""
        problems: dict[str, list[str]] = {}
        for error in self.errors:
            if error.step == step.id:
                problems.setdefault(error.target, []).append(error.message)
        document = self.documents.get(step.id)
        parts = {"": document}
        if isinstance(document, list):
            parts = {f"[{index}]": one for index, one in enumerate(document)}
        parts = {prefix: one for prefix, one in parts.items() if one is not None}
        mapped = [line for prefix, one in parts.items() for line in _lines(step.mappings, one, prefix)]
        lines = [line._replace(error="; ".join(problems.pop(line.target, []))) for line in mapped]
        lines += [Line(target, "", "", "; ".join(messages)) for target, messages in problems.items()]
        shown = [line for index, line in enumerate(lines) if index < _LINES_SHOWN or line.error]
        hidden = len(lines) - len(shown)
        return [*shown, Line(f"and {hidden:,} more", "", "")] if hidden else shown

    def __repr__(self) -> str:
        parts = [f"warning: {warning}" for warning in self.warnings] + self.remarks
        for step in self.steps:
            parts.append(self.heading(step))
            if step.id in self.documents:
                parts.append(json_codec.pretty(self.documents[step.id]))
            parts += [f"error: {one.target}: {one.message}" for one in self.errors if one.step == step.id]
        return "\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings]
        parts += [f"<p>{escape(remark)}</p>" for remark in self.remarks]
        for step in self.steps:
            parts.append(f"<p><strong>{escape(self.heading(step))}</strong></p>")
            if lines := self.lines(step):
                body = "".join(_html_row("td", line, failed=bool(line.error)) for line in lines)
                parts.append(f"<table><thead>{_html_row('th', COLUMNS)}</thead><tbody>{body}</tbody></table>")
        # The classes keep Jupyter from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Sequence[str], *, failed: bool = False) -> str:
    style = "text-align:left;white-space:pre-wrap" + (";color:#d32f2f" if failed else "")
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def brief(value: Any) -> str:
    """A value as JSON, cut short where it is long."""
    text = json_codec.encode(value).decode()
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}..."


def _lines(mappings: Sequence[Row | ListMapping], document: Any, prefix: str) -> Iterator[Line]:
    """Mappings that share a target share a line: the document does not tell which of them wrote."""
    for target, group in by_target(mappings).items():
        if target == (ITSELF,):
            label, value = prefix, document
        else:
            label = f"{prefix}{'.' * bool(prefix)}{written_target(group[0])}"
            value = getter(target, ABSENT)(document)
        source = " or ".join(dict.fromkeys(map(_source, group)))
        inner = element_mappings(group)
        if inner and value and isinstance(value, list):
            yield Line(label, source, f"{len(value):,} element{'s' * (len(value) > 1)}")
            for index, element in enumerate(value):
                yield from _lines(inner, element, f"{label}[{index}]")
        else:
            yield Line(label, source, "(left out)" if value is ABSENT else brief(value))


def _source(mapping: Row | ListMapping) -> str:
    if isinstance(mapping, ListMapping):
        return f"parts of {mapping.text.source}" if mapping.text else mapping.source or "fixed rows"
    chain = [entry if isinstance(entry, str) else next(iter(entry)) for entry in mapping.transform]
    return " | ".join([*_start(mapping), *chain])


def _start(row: Row) -> list[str]:
    if row.source:
        return [f"{row.aggregate} of {row.source}" if row.aggregate else row.source]
    return [] if row.value is None and row.transform else [f"constant {brief(row.value)}"]


@dataclass(frozen=True)
class Trial:
    """The record may be a whole internal message; what is given beside it wins over its parts."""

    record: Any
    event_type: str | None = None
    enrichments: Mapping[str, Any] = field(default_factory=dict)
    sub_objects: Mapping[str, Any] = field(default_factory=dict)
    responses: Mapping[str, Any] = field(default_factory=dict)
    keys: GivenKeys = field(default_factory=dict)


class Panel:
    """A route of the draft, compiled as for a run. Raises ConfigError for its mistakes."""

    def __init__(self, project: Project, route_id: str, look_up: LookUp | None = None) -> None:
        """`look_up` asks the state for recorded keys."""
        findings: list[Finding] = []
        self.project, self.route_id, self.keys = project, route_id, KnownKeys(look_up)
        route, place = project.route(route_id, findings)
        if route:
            check_route(project, route, place)
            self.plan = RoutePlan(project, route, place, known_structures(project), self.keys.find)
        self._own_findings = sorted(findings)
        findings = sorted([*project.findings, *findings])
        if route is None or errors_among(findings):
            raise ConfigError(f'the route "{route_id}" cannot be tried until that is corrected', findings)
        self._route = route
        self.step_ids = [step.id for step in route.steps]
        self._read_steps = {trail[0] for trail in self.plan.source.scope.reads.below("Steps") if trail}

    def sample(self) -> Message:
        if not self.plan.samples:
            raise ConfigError(
                f"the route has no sample; give a record, or fetch one: waybill sample {self.route_id}"
            )
        return self.plan.samples[0]

    def map(self, trial: Trial) -> MapResult:
        return self.map_all([trial])[0]

    def map_all(self, trials: Sequence[Trial]) -> list[MapResult]:
        """Where rows ask for recorded keys, these are looked up together and the records mapped again."""
        while True:
            results = [self._map(trial) for trial in trials]
            if not self.keys.look_up_asked():
                return results

    def _map(self, trial: Trial) -> MapResult:
        message, plan = message_of(trial), self.plan
        result = MapResult(self._route.steps, warnings=list(map(str, self._own_findings)))
        self.keys.begin(trial.keys, result.warnings)
        result.warnings += self.unused_input(trial)
        if plan.imports:
            message["EventType"] = CHANGE
        try:
            result.in_filter = plan.source.filter.offline_verdict(message["OriginalPayload"])
        except MappingFailed as failure:
            result.errors.append(MapError("", "filter", f"the filter cannot be evaluated: {failure}"))
        if self._route.dispatch:
            _dispatch(plan, message, result)
        for step, step_plan in zip(self._route.steps, plan.steps, strict=True):
            _map_step(step_plan, message, result)
            if step.id in result.documents:
                response = message["Steps"].setdefault(step.id, exact_copy(step.sample_response))
                result.unanswered += [step.id] * (response is None and step.id in self._read_steps)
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
        routes = self.project.route_files
        unused += [f'no route "{one}"; {suggestion(one, routes)}' for one in trial.keys if one not in routes]
        if self.plan.imports and _event_type(trial.event_type) not in (None, CHANGE):
            unused.append("on an import the event type is always Change")
        return unused


def message_of(trial: Trial) -> Message:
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


def _dispatch(plan: RoutePlan, message: Message, result: MapResult) -> None:
    try:
        result.dispatched, problem = matching_routes(plan, message), "no dispatch rule matches the record"
    except MappingFailed as failure:
        result.dispatched, problem = [], f"a rule cannot be evaluated: {failure}"
    if not result.dispatched:
        result.errors.append(MapError("", "dispatch", problem))


def _map_step(step: StepPlan, message: Message, result: MapResult) -> None:
    part = "if"
    try:
        if step.applies and not step.applies(message):
            result.skipped.append(step.id)
            return
        part = "for_each"
        elements = step.elements.messages(message) if step.elements else None
    except MappingFailed as failure:
        result.errors.append(MapError(step.id, part, str(failure)))
        return
    if elements is None:
        result.documents[step.id] = _document(step, message, "", result)
    else:
        result.documents[step.id] = [
            _document(step, one, f"[{index}].", result) for index, one in enumerate(elements)
        ]


def _document(step: StepPlan, message: Message, prefix: str, result: MapResult) -> dict[str, Any]:
    mapped, key_row = step.document(message), step.key_row
    result.errors += [MapError(step.id, prefix + error.target, error.message) for error in mapped.errors]
    failed = [error.target for error in mapped.errors]
    if (
        key_row
        and is_empty(mapped.key)
        and not any(one == key_row.to or one.startswith(VALUES) for one in failed)
    ):
        result.errors.append(MapError(step.id, prefix + key_row.to, "the key is empty"))
    return mapped.document
