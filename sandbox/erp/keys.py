"""Keys as they stand in a URL: `'A1'`, `22`, `DocEntry=22`, `ItemCode='A1',CardCode='C1'`."""

import re
from urllib.parse import quote

from waybill.sandbox.erp.errors import bad_query
from waybill.sandbox.erp.filters import unquoted
from waybill.sandbox.erp.model import Key, Scalar, Structure

_PART = r"(?:(\w+)=)?('(?:[^']|'')*'|-?[0-9]{1,18})"
_WHOLE = re.compile(rf"{_PART}(?:, ?{_PART})*")


def parse_key(text: str, structure: Structure) -> Key:
    parts = re.findall(_PART, text) if _WHOLE.fullmatch(text) else []
    only_name = structure.key[0] if len(structure.key) == 1 else ""
    literals = {name or only_name: literal for name, literal in parts}
    if len(parts) != len(structure.key) or literals.keys() != set(structure.key):
        raise bad_query(f"The key of '{structure.name}' is {', '.join(structure.key)}")
    key: list[str | int] = []
    for name in structure.key:
        is_text = structure.properties[name] is Scalar.TEXT
        if literals[name].startswith("'") != is_text:
            raise bad_query(f"The value of key '{name}' must {'be' if is_text else 'not be'} quoted")
        key.append(unquoted(literals[name]) if is_text else int(literals[name]))
    return tuple(key)


def format_key(key: Key, structure: Structure) -> str:
    literals = [
        "'" + quote(part.replace("'", "''"), safe="'") + "'" if isinstance(part, str) else str(part)
        for part in key
    ]
    if len(literals) == 1:
        return literals[0]
    return ",".join(f"{name}={literal}" for name, literal in zip(structure.key, literals, strict=True))
