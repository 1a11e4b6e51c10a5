"""Samples: JSON files with records as a system gives or takes them. They name its fields, offline."""

import re
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Mistake, Place, Position
from waybill.config.project import Project
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.config.yaml_file import read_text
from waybill.mapping import Message
from waybill.mapping.values import is_annotation

_BYTE = re.compile(r" \(byte (\d+)\)")


def decode_json(text: str) -> Any:
    """Raises Mistake."""
    try:
        return json_codec.decode(text)
    except ValueError as error:
        problem = _BYTE.sub("", str(error)).removeprefix("JSON is malformed: ")
        # The decoder counts bytes, and names none when the text ends too early.
        byte = _BYTE.search(str(error))
        lines = (text.encode()[: int(byte[1])].decode(errors="ignore") if byte else text.rstrip()).split("\n")
        raise Mistake(f"not valid JSON: {problem}", "", Position(len(lines), len(lines[-1]) + 1)) from None


def records_in(value: Any) -> list[dict[str, Any]]:
    """One object, a list of them, or an OData page. Nothing if it is none of these."""
    if isinstance(value, dict) and isinstance(value.get("value"), list):
        value = value["value"] if all(name == "value" or is_annotation(name) for name in value) else value
    records = value if isinstance(value, list) else [value]
    return records if all(isinstance(record, dict) for record in records) else []


def as_message(pasted: Any) -> Message:
    is_message = isinstance(pasted, dict) and "OriginalPayload" in pasted
    return pasted if is_message else {"OriginalPayload": pasted}


def sample_path(project: Project, name: str) -> Path:
    path = project.folder / name.replace("\\", "/")
    if Path(name).is_absolute() or ".." in path.parts[len(project.folder.parts) :]:
        raise ConfigError("a sample lies inside the project; write it like samples/order.json")
    return path


def read_sample(project: Project, name: str | None, place: Place) -> list[Message]:
    """Each as a message. A snapshot has none, so that no run depends on a file that may have changed."""
    if not (name and project.is_draft):
        return []
    try:
        path = sample_path(project, name)
    except ConfigError as error:
        place.error(*error.summary.split("; "))
        return []
    if not path.is_file():
        place.error(f"there is no file {name}", "paste a record into it, or fetch one with `waybill sample`")
        return []
    file = Place(name, place.findings)
    if (text := read_text(path, file)) is None:
        return []
    try:
        messages = [as_message(record) for record in records_in(decode_json(text))]
    except Mistake as mistake:
        file.error(str(mistake), position=mistake.position)
        return []
    if not messages or not all(isinstance(one["OriginalPayload"], dict) for one in messages):
        file.error("the file holds no record", 'paste a JSON object, as in {"id": 1}')
        return []
    return messages


def structure_of(documents: list[dict[str, Any]]) -> tuple[RecordType, Structure]:
    """The names in a target's sample documents. Where they leave a field empty, anything may go into it."""
    types: dict[str, RecordType] = {}

    def described(objects: list[dict[str, Any]], path: str) -> RecordType:
        fields = {}
        for name in {name: None for one in objects for name in one}:
            values = [one.get(name) for one in objects]
            elements = [one for value in values for one in (value if isinstance(value, list) else [value])]
            if inner := [one for one in elements if one and isinstance(one, dict)]:
                types[f"{path}.{name}"] = described(inner, f"{path}.{name}")
            is_list = any(isinstance(value, list) for value in values)
            fields[name] = FieldInfo("object" if inner else "other", f"{path}.{name}", is_list)
        return RecordType(fields)

    return described(documents, "$"), Structure({}, types, {})
