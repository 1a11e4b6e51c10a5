"""How the document of an update differs from that of a create. Documents are copied, never changed."""

from collections.abc import Iterable
from typing import Any

from waybill.connectors.protocols import PairRows
from waybill.mapping import RowFields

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


def with_emptied_fields(
    document: Document, clearable: Iterable[tuple[Target, Any]], sent: Any, *, confirmed: bool = True
) -> Document:
    """A PATCH leaves out what is empty, so a value that we sent before would stay in the target for good.

    Unless `sent` is confirmed, what it was to clear may still be there.
    """
    for target, empty in clearable:
        if value_at(sent, target) not in ((_ABSENT, empty) if confirmed else (_ABSENT,)):
            document = _put(document, target, empty)
    return document


def with_emptied_row_fields(
    document: Document, lists: dict[Target, RowFields], pair: PairRows, sent: Any, *, confirmed: bool = True
) -> Document:
    """The same inside each row that `sent` has too."""
    for target, fields in lists.items():
        rows, before = value_at(document, target), value_at(sent, target)
        if type(rows) is list and type(before) is list:
            rows = list(rows)
            for index, place in pair(target[-1], rows, before).items():
                empty = [one for one in fields.clearable if value_at(rows[index], one[0]) is _ABSENT]
                row = with_emptied_fields(rows[index], empty, before[place], confirmed=confirmed)
                rows[index] = with_emptied_row_fields(
                    row, fields.lists, pair, before[place], confirmed=confirmed
                )
            document = _put(document, target, rows)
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
