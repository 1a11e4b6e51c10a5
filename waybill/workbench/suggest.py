"""Adds suggested rows and a sample response to a step, in its route file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, Place, suggestion
from waybill.config.model import parse_model
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.yaml_file import MAX_DEPTH, parse_yaml
from waybill.engine.reports import JobReport
from waybill.mapping import Message
from waybill.planning.validation import known_structure
from waybill.workbench.proposals import Outline, Proposal, outline_of_samples, outline_of_type
from waybill.workbench.yaml_editing import YamlText

_MAX_SAMPLE_DEPTH = MAX_DEPTH - 10  # the route file around it takes some levels too


class StepEditor:
    """Nothing reaches the file before `save`. The step's rows need not be complete."""

    def __init__(self, root: Path, route_id: str, step_id: str | None) -> None:
        self._project = Project.read(root)
        self._project.route(route_id, [])  # refuses an unknown id
        self.file, text = self._project.route_files[route_id]
        self._route = _parse_unfinished(self.file, text)
        index = _step_index(self._route, step_id)
        self.step, self._trail = self._route.steps[index], ("steps", index)
        self.is_last_step = index + 1 == len(self._route.steps)
        self._original = (root / self.file).read_bytes()  # with its line ends as they are
        self._text = YamlText(self.file, self._original.decode())

    def add_rows(self, samples: Sequence[Any] | None, message: Message | None) -> Proposal:
        """From sample target documents, or without them from the target's field structure."""
        if self.step.mode != "write":
            raise ConfigError(f'the step "{self.step.id}" only reads, so it has no target document')
        _check_depth([samples, message])
        wanted = self._declared_target() if samples is None else outline_of_samples(samples)
        proposal = Proposal(self._known_message(message or {}))
        proposal.complete(self.step.mappings, self._trail, wanted)
        for trail, rows in proposal.additions.items():
            self._text.append(trail, "mappings", rows)
        return proposal

    def set_response(self, response: Any) -> None:
        _check_depth(response)
        self._text.set(self._trail, "sample_response", response)

    def last_response(self, succeeded: Sequence[JobReport]) -> Any:
        """The step's newest JSON answer among these jobs, which come newest first."""
        for exchange in (exchange for job in succeeded for exchange in job.exchanges):
            if exchange.step == self.step.id and isinstance(exchange.response, dict | list):
                return exchange.response
        raise ConfigError(
            f'no recent successful job has a JSON response for the step "{self.step.id}"; '
            "paste one with --response FILE"
        )

    def save(self) -> bool:
        """Whether there was anything to change."""
        path, content = self._project.root / self.file, str(self._text).encode()
        if content == self._original:
            return False
        try:
            if path.read_bytes() != self._original:
                raise ConfigError(f"{self.file} was edited meanwhile; run the command again")
            path.write_bytes(content)
        except OSError as error:
            raise ConfigError(f"{self.file} cannot be written: {error.strerror}") from None
        return True

    def _declared_target(self) -> Outline:
        target = self._route.target or ""
        if not (structure := known_structure(self._project, target)):
            raise ConfigError(
                f'no field structure of "{target}" is known; fetch it with `waybill fields`, '
                "or give a target document with --sample FILE"
            )
        entity_set = _entity_set(self.step.path)
        if not (record_type := structure.record_type(entity_set)):
            raise ConfigError(f'"{target}" has no "{entity_set}"; {suggestion(entity_set, structure.sets)}')
        return outline_of_type(record_type, structure)

    def _known_message(self, pasted: Message) -> Outline:
        parts, source = dict(outline_of_samples([pasted]).fields), self._route.source
        structure = known_structure(self._project, source.connection)
        if structure and (record_type := structure.record_type(_entity_set(source.endpoint or ""))):
            parts["OriginalPayload"] = outline_of_type(record_type, structure)
        return Outline("object", parts)


def _entity_set(path: str) -> str:
    return re.split(r"[(/?]", path.lstrip("/"))[0]


def _check_depth(value: Any, depth: int = 0) -> None:
    if depth > _MAX_SAMPLE_DEPTH:
        raise ConfigError(f"the sample is nested deeper than {_MAX_SAMPLE_DEPTH} levels")
    for member in _members(value):
        _check_depth(member, depth + 1)


def _members(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _parse_unfinished(file: str, text: str) -> Route:
    findings: list[Finding] = []
    route = None
    if place := parse_yaml(text, Place(file, findings)):
        _fill_bare_mappings(place.document)
        route = parse_model(Route, place.document, place)
    if route is None or findings:
        raise ConfigError(f"{file} is not changed until that is corrected", sorted(findings))
    return route


def _fill_bare_mappings(value: Any) -> None:
    """A line that says only `mappings:` is where someone wants the rows."""
    if isinstance(value, dict) and value.get("mappings", []) is None:
        value["mappings"] = []
    for member in _members(value):
        _fill_bare_mappings(member)


def _step_index(route: Route, step_id: str | None) -> int:
    ids = [step.id for step in route.steps]
    if step_id is None and len(ids) > 1:
        raise ConfigError(f"the route has several steps; name one with --step: {', '.join(ids)}")
    if step_id is not None and step_id not in ids:
        raise ConfigError(f'no step "{step_id}"; {suggestion(step_id, ids)}')
    return ids.index(step_id) if step_id else 0
