"""Reads JSON as people paste it, from a file or from standard input."""

import sys
from pathlib import Path
from typing import Any

from waybill.config.errors import ConfigError
from waybill.config.findings import Mistake
from waybill.config.yaml_file import MAX_FILE_BYTES
from waybill.mapping import Message
from waybill.planning.samples import as_message, decode_json, records_in

STANDARD_INPUT = "-"


def read_record(path_or_dash: str | None) -> Any:
    """The one source record that was pasted, if any, without what it came wrapped in."""
    return read_message(path_or_dash)["OriginalPayload"] if path_or_dash else None


def read_message(path_or_dash: str) -> Message:
    """Like `read_record`, but keeps the other parts of a whole internal message."""
    return _message(_name(path_or_dash), _text(path_or_dash))


def piped_message() -> Message | None:
    """None where nothing comes through standard input."""
    text = "" if sys.stdin.isatty() else _text(STANDARD_INPUT)
    return _message(_name(STANDARD_INPUT), text) if text.strip() else None


def read_objects(path_or_dash: str) -> list[dict[str, Any]]:
    return _objects(_name(path_or_dash), _text(path_or_dash))


def read_json(path_or_dash: str) -> Any:
    return _json(_name(path_or_dash), _text(path_or_dash))


def _message(name: str, text: str) -> Message:
    records = _objects(name, text)
    if len(records) > 1:
        raise ConfigError(f"{name} holds {len(records):,} records; keep one of them")
    message = as_message(records[0])
    if not isinstance(message["OriginalPayload"], dict):
        raise ConfigError(f"{name}: OriginalPayload is not a JSON object")
    return message


def _objects(name: str, text: str) -> list[dict[str, Any]]:
    if not (records := records_in(_json(name, text))):
        raise ConfigError(f'{name} holds no record; paste a JSON object, as in {{"id": 1}}')
    return records


def _json(name: str, text: str) -> Any:
    if not text.strip():
        raise ConfigError(f"{name} is empty; it should hold JSON")
    try:
        return decode_json(text)
    except Mistake as mistake:
        raise ConfigError(f"{name}:{':'.join(map(str, mistake.position or ()))}: {mistake}") from None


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
