"""Reads JSON as people paste it, from a file or from standard input."""

import re
import sys
from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.yaml_file import MAX_FILE_BYTES
from waybill.mapping import Message
from waybill.mapping.values import is_annotation

STANDARD_INPUT = "-"

_BYTE = re.compile(r" \(byte (\d+)\)")


def read_record(path_or_dash: str | None) -> Any:
    """The one source record that was pasted, if any, without what it came wrapped in."""
    return read_message(path_or_dash)["OriginalPayload"] if path_or_dash else None


def read_message(path_or_dash: str) -> Message:
    """Like `read_record`, but keeps the other parts of a whole internal message."""
    records = read_objects(path_or_dash)
    if len(records) > 1:
        raise ConfigError(f"{_name(path_or_dash)} holds {len(records):,} records; keep one of them")
    message = as_message(records[0])
    if not isinstance(message["OriginalPayload"], dict):
        raise ConfigError(f"{_name(path_or_dash)}: OriginalPayload is not a JSON object")
    return message


def as_message(pasted: Any) -> Message:
    is_message = isinstance(pasted, dict) and "OriginalPayload" in pasted
    return pasted if is_message else {"OriginalPayload": pasted}


def read_objects(path_or_dash: str) -> list[dict[str, Any]]:
    """One JSON object, a list of them, or an OData page."""
    value = read_json(path_or_dash)
    if _is_page(value):
        value = value["value"]
    records = value if isinstance(value, list) else [value]
    if not records or not all(isinstance(record, dict) for record in records):
        raise ConfigError(f'{_name(path_or_dash)} holds no record; paste a JSON object, as in {{"id": 1}}')
    return records


def read_json(path_or_dash: str) -> Any:
    name, text = _name(path_or_dash), _text(path_or_dash)
    if not text.strip():
        raise ConfigError(f"{name} is empty; it should hold JSON")
    try:
        return json_codec.decode(text)
    except ValueError as error:
        problem = _BYTE.sub("", str(error)).removeprefix("JSON is malformed: ")
        raise ConfigError(f"{name}:{_line_and_column(text, error)}: not valid JSON: {problem}") from None


def _is_page(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("value"), list):
        return False
    return all(name == "value" or is_annotation(name) for name in value)


def _name(path_or_dash: str) -> str:
    return "standard input" if path_or_dash == STANDARD_INPUT else path_or_dash


def _text(path_or_dash: str) -> str:
    name = _name(path_or_dash)
    try:
        if path_or_dash == STANDARD_INPUT:
            content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with Path(path_or_dash).open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ConfigError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes; keep one record")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{name} is not UTF-8 text; save it with the encoding UTF-8") from None
    except OSError as error:
        raise ConfigError(f"{name} cannot be read: {error.strerror}") from None


def _line_and_column(text: str, error: ValueError) -> str:
    """The decoder counts bytes, and names none when the text ends too early."""
    byte = _BYTE.search(str(error))
    before = text.encode()[: int(byte[1])].decode(errors="ignore") if byte else text.rstrip()
    lines = before.split("\n")
    return f"{len(lines)}:{len(lines[-1]) + 1}"
