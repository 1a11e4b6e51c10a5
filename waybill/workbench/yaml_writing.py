"""Writes values as YAML that the project's reader gives back unchanged."""

import re
from typing import Any

import yaml

from waybill.config import json_codec

_PLAIN = re.compile(r"[^\W\d][\w.-]*")
_RETYPED_BY_EDITORS = {"true", "false", "null", "yes", "no", "on", "off"}
_UNFOLDED = 2**30


def flow(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(name)}: {flow(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return json_codec.encode(value).decode()
    if _PLAIN.fullmatch(value) and value.lower() not in _RETYPED_BY_EDITORS:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=_UNFOLDED).rstrip()


def entry_lines(name: str, value: Any) -> list[str]:
    """`name: value` as lines of a block."""
    if not value or not isinstance(value, dict | list):
        return [f"{flow(name)}: {flow(value)}"]
    if isinstance(value, list):
        inner = item_lines(value)
    else:
        inner = [line for entry in value.items() for line in entry_lines(*entry)]
    return [f"{flow(name)}:", *(f"  {line}" for line in inner)]


def item_lines(items: list[Any]) -> list[str]:
    """The lines of a block list. An item stays on one line unless it holds further blocks."""
    lines = []
    for item in items:
        if isinstance(item, dict) and any(map(_holds_blocks, item.values())):
            first, *rest = [line for entry in item.items() for line in entry_lines(*entry)]
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
        else:
            lines.append(f"- {flow(item)}")
    return lines


def _holds_blocks(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
