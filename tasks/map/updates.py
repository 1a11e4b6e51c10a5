"""How the document of an update differs from that of a create. Documents are copied, never changed."""

from collections.abc import Iterable
from typing import Any

Document = dict[str, Any]
Target = tuple[str, ...]

_ABSENT: Any = object()


def without(document: Document, targets: Iterable[Target]) -> Document:
    for target in targets:
        document = _put(document, target, _ABSENT)
    return document


def as_first_sent(document: Document, targets: Iterable[Target], sent: Any) -> Document:
    for target in targets:
        document = _put(document, target, value_at(sent, target))
    return document


def with_emptied_fields(document: Document, clearable: Iterable[tuple[Target, Any]], sent: Any) -> Document:
    """A PATCH leaves out what is empty, so a value that we sent before would stay in the target for good."""
    for target, empty in clearable:
        if value_at(sent, target) not in (_ABSENT, empty):
            document = _put(document, target, empty)
    return document


def value_at(document: Any, target: Target, default: Any = _ABSENT) -> Any:
    for name in target:
        document = document.get(name, default) if isinstance(document, dict) else default
    return document


def _put(document: Any, target: Target, value: Any) -> Document:
    name, rest = target[0], target[1:]
    result = dict(document) if isinstance(document, dict) else {}
    if rest:
        value = _put(result.get(name), rest, value) or _ABSENT
    if value is _ABSENT:
        result.pop(name, None)
    else:
        result[name] = value
    return result
