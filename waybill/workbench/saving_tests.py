"""Saves a record, with what the draft makes of it, as a case in the route's file of tests."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from waybill.config.errors import ConfigError
from waybill.config.findings import Place
from waybill.config.variables import REFERENCE
from waybill.config.yaml_file import parse_yaml
from waybill.mapping import Message, to_text
from waybill.state.folder import file_errors
from waybill.workbench.differences import differences, generated_fields
from waybill.workbench.known_keys import GivenKeys
from waybill.workbench.masking import masked_message, values_of
from waybill.workbench.panel import MapResult, Panel, Trial, message_of
from waybill.workbench.yaml_editing import YamlText

_PARTS = {"OriginalPayload": "record", "Enrichments": "enrichments", "SubObjects": "sub_objects"}
_PARTS |= {"Steps": "responses", "EventType": "event_type"}


def save_test(panel: Panel, trial: Trial, name: str, *, mask: bool) -> str:
    """Returns the file's name."""
    if not name.strip():
        raise ConfigError("give the test a name that says what it proves")
    message, original = message_of(trial), panel.map(trial)
    trial = Trial(message, keys={**panel.keys.recorded(), **trial.keys})
    ignore, trails = generated_fields(original.steps), panel.plan.source.scope.reads.trails
    short = {part: _only(value, (part,), trails) for part, value in message.items()}
    short["OriginalPayload"] = short["OriginalPayload"] or {}
    if not any(
        differences(_outcome(original), _outcome(panel.map(replace(trial, record=short))), (), ignore)
    ):
        message = short  # a path such as $..name reads more than its trail says
    if mask:
        collection = panel.plan.route.source.endpoint or panel.route_id
        message, keys = _masked(message, trial.keys, collection, values_of(panel.project, panel.route_id))
        trial = replace(trial, keys=keys)
    result = panel.map(replace(trial, record=message))
    if _course(result) != _course(original):
        raise ConfigError(
            "with its personal data masked, the record would be mapped otherwise; "
            "change that data yourself, and save it unmasked"
        )
    return _append(panel, _case(panel, name, message, trial, result))


def _masked(message: Message, keys: GivenKeys, collection: str, keep: set[str]) -> tuple[Message, GivenKeys]:
    """A key may be an e-mail address, and must get the same mask in both."""
    pairs = [{"code": [list(map(to_text, pair)) for pair in one.items()]} for one in keys.values()]
    masked = masked_message(message | {"keys": pairs}, collection, keep)
    return masked, {route: dict(one["code"]) for route, one in zip(keys, masked.pop("keys"), strict=True)}


def _only(value: Any, trail: tuple[str, ...], read: Collection[tuple[str, ...]]) -> Any:
    """Without the fields that the route does not read."""
    names = {one[len(trail)] for one in read if one[: len(trail)] == trail and len(one) > len(trail)}
    if isinstance(value, list):
        return [_only(element, trail, read) for element in value]
    if not isinstance(value, dict) or (trail in read and not names):
        return value
    return {name: _only(inner, (*trail, name), read) for name, inner in value.items() if name in names}


def _outcome(result: MapResult) -> dict[str, Any]:
    return result.documents | {"": [_course(result), result.errors]}


def _course(result: MapResult) -> tuple[Any, ...]:
    errors = [(error.step, error.target) for error in result.errors]
    return errors, result.skipped, result.in_filter, result.dispatched


def _case(panel: Panel, name: str, message: Message, trial: Trial, result: MapResult) -> dict[str, Any]:
    case = {"name": name, "record": message["OriginalPayload"]}
    case |= {option: message[part] for part, option in _PARTS.items() if message[part]}
    optional = {
        "keys": {route: {str(key): one for key, one in keys.items()} for route, keys in trial.keys.items()},
        "documents": result.documents | dict.fromkeys(result.skipped),
        "errors": [{part: text for part, text in vars(error).items() if text} for error in result.errors],
        "ignore": generated_fields(result.steps),
    }
    if result.in_filter is False:  # a run would not map it
        return case | {"in_filter": False}
    if result.in_filter and panel.plan.route.source.filter:
        case["in_filter"] = True
    if result.dispatched is not None:
        case["dispatched"] = result.dispatched
    return case | {option: value for option, value in optional.items() if value}


def _as_text(value: Any) -> Any:
    """`${NAME}` in a record is no reference."""
    if isinstance(value, dict):
        return {name: _as_text(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner) for inner in value]
    return REFERENCE.sub(r"$\g<0>", value) if isinstance(value, str) else value


def _append(panel: Panel, case: dict[str, Any]) -> str:
    folder, route_id = panel.project.folder, panel.route_id
    file = next(
        (one for one in [f"tests/{route_id}.yml"] if (folder / one).exists()), f"tests/{route_id}.yaml"
    )
    with file_errors(f"{file} cannot be written"):
        exists = (path := folder / file).exists()
        written = path.read_bytes().decode(errors="replace") if exists else f'route: "{route_id}"\n'
        place = Place(file)
        parsed = parse_yaml(written.removeprefix("\ufeff"), place)
        tests = parsed.document if parsed and isinstance(parsed.document, dict) else {}
        cases = tests.get("cases") or []
        if "\ufffd" in written or str(tests.get("route")) != route_id or not isinstance(cases, list):
            raise ConfigError(f'{file} is no UTF-8 file of tests for "{route_id}"; rename it', place.findings)
        if any(isinstance(one, dict) and one.get("name") == case["name"] for one in cases):
            raise ConfigError(
                f'{file} has a case "{case["name"]}" already; remove it, or choose another name'
            )
        text = YamlText(file, written)
        text.append((), "cases", [_as_text(case)])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(str(text).encode())
    return file
