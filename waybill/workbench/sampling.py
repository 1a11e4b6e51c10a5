"""Writes a sample into the project, and shows what a route's message looks like without a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Place, Trail, suggestion
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.mapping import Message, is_empty
from waybill.planning.route_plan import RoutePlan
from waybill.planning.samples import sample_path
from waybill.planning.structures import known_structures
from waybill.state.folder import file_errors
from waybill.tasks.job import new_message
from waybill.workbench.masking import masked_message, values_of
from waybill.workbench.yaml_editing import YamlText

RECORDS_SEARCHED = 200
_MOST_RECORDS = 5
_SKELETON_DEPTH = 2


@dataclass(frozen=True)
class KeptSample:
    file: str
    records: int
    masked: bool
    route_changed: bool  # it names the file now


def most_telling(messages: Sequence[Message]) -> list[Message]:
    """A few that show between them as many fields as possible, as a field may be in some records only."""
    paths = [set(_paths(message, ())) for message in messages]
    chosen, shown = list[Message](), set[tuple[Any, ...]]()
    while paths and len(chosen) < _MOST_RECORDS:
        best = max(range(len(paths)), key=lambda index: len(paths[index] - shown))
        if paths[best] <= shown:
            break
        chosen.append(messages[best])
        shown |= paths[best]
    return chosen


def _paths(value: Any, trail: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    yield trail
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _paths(inner, (*trail, name))
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, trail)
    elif not is_empty(value) and len(trail) > 2:  # what is nested and filled tells more than a null
        yield (*trail, None)


def step_index(route: Route, step_id: str) -> int:
    ids = [step.id for step in route.steps]
    if step_id not in ids:
        raise ConfigError(f'no step "{step_id}"; {suggestion(step_id, ids)}')
    return ids.index(step_id)


def keep_sample(
    project: Project,
    route_id: str,
    route: Route,
    step_id: str | None,
    messages: Sequence[Message],
    mask: bool,
) -> KeptSample:
    """Of the source, or of a step's target. It replaces the file that the route names."""
    trail: Trail = ("source",) if step_id is None else ("steps", step_index(route, step_id))
    step = None if step_id is None else route.steps[step_index(route, step_id)]
    named = (step or route.source).sample
    name = named or f"samples/{route_id}{f'.{step_id}' if step else ''}.json"
    path, route_path = sample_path(project, name), project.folder / project.route_files[route_id][0]
    if path.suffix.lower() != ".json":
        raise ConfigError(
            f"the sample {name} is no JSON file, so it is not replaced; end its name with .json"
        )
    if mask:
        collection = step.path if step else route.source.endpoint or route_id
        messages = [masked_message(one, collection, values_of(project, route_id)) for one in messages]
    entries = [{part: value for part, value in one.items() if value} for one in messages]
    entries = [one["OriginalPayload"] if one.keys() == {"OriginalPayload"} else one for one in entries]
    with file_errors(f"{name} cannot be written"):
        text = YamlText(project.route_files[route_id][0], route_path.read_bytes().decode())
        if not named:
            text.set(trail, "sample", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json_codec.pretty(entries if len(entries) > 1 else entries[0]) + "\n", "utf-8")
        if not named:
            route_path.write_bytes(str(text).encode())
    return KeptSample(name, len(entries), mask, not named)


def preview_without_record(project: Project, route_id: str, route: Route, *, skeleton: bool) -> Message:
    """The sample. Where there is none, or for a `skeleton`, the fields with their types."""
    place = Place(project.route_files[route_id][0])
    plan = RoutePlan(project, route, place, structures := known_structures(project))
    message, scope = new_message(None) | (plan.samples[0] if plan.samples else {}), plan.source.scope
    if plan.samples and not skeleton:
        return message
    if not (scope.structure and scope.record_type):
        if plan.samples:
            return {part: _types_of(value) for part, value in message.items()}
        raise ConfigError(
            f'the fields of "{route_id}" are not known yet; give a key or a record, or fetch them with '
            f"`waybill fields` or `waybill sample {route_id}`"
        )
    message = new_message(_skeleton(scope.record_type, scope.structure, _SKELETON_DEPTH))
    erp = structures.get(plan.erp or "")
    for part, types in (("Enrichments", scope.enrichments), ("SubObjects", scope.sub_objects)):
        message[part] = {name: [_skeleton(one, erp, 0)] if one and erp else [] for name, one in types.items()}
    return message


def _skeleton(record_type: RecordType, structure: Structure, depth: int) -> dict[str, Any]:
    def placeholder(field: FieldInfo) -> Any:
        inner = structure.types.get(field.type_name) if field.kind == "object" and depth else None
        one = _skeleton(inner, structure, depth - 1) if inner else f"<{field.kind}>"
        return [one] if field.is_list else one

    return {name: placeholder(field) for name, field in record_type.fields.items()}


def _types_of(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _types_of(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_types_of(inner) for inner in value[:1]]
    kinds = {str: "<text>", bool: "<boolean>", int: "<integer>", type(None): None}
    return kinds.get(type(value), "<decimal>")
