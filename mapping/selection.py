"""Turns a path's segments into functions that select as RFC 9535 does.

One rule is ours: in a filter, null and missing equal ''.
"""

from collections.abc import Callable
from typing import Any

from waybill.mapping.path_syntax import (
    Compare,
    Descendants,
    Exists,
    Filter,
    Junction,
    Path,
    Segment,
    Segments,
    Several,
    Test,
    is_singular,
)
from waybill.mapping.shortcuts import Shortcut, with_shortcut
from waybill.mapping.values import is_number
from waybill.mapping.walking import CHILDREN, Move, Selector, each, having, member, walker, where

_Predicate = Callable[[Any, Any], bool]

_MISSING: Any = object()
_children = walker([CHILDREN])


def getter(segments: Segments, missing: Any = None) -> Callable[[Any], Any]:
    """The one value at a path of names and indexes."""
    if len(segments) == 2 and all(isinstance(segment, str) for segment in segments):
        record, field = segments

        def get_field(node: Any) -> Any:  # nearly every mapping row
            try:
                return node[record].get(field, missing)
            except (LookupError, TypeError, AttributeError):
                return missing

        return with_shortcut(get_field, Shortcut(str(record), str(field))) if missing is None else get_field

    if len(segments) == 1 and isinstance(name := segments[0], str):
        return lambda node: node.get(name, missing) if isinstance(node, dict) else missing

    def get(node: Any) -> Any:
        try:
            for segment in segments:
                if isinstance(node, str):
                    return missing
                node = node[segment]
        except (LookupError, TypeError):
            return missing
        return node

    return get


def selector(segments: Segments) -> Selector:
    """Every value that a path matches."""
    return walker([move for segment in segments for move in _moves(segment)])


def reader(segments: Segments) -> Callable[[Any], Any]:
    """One value or None for a singular path, a list for any other."""
    if is_singular(segments):
        return getter(segments)
    select = selector(segments)
    return lambda root: select(root, root)


def _moves(segment: Segment) -> list[Move]:
    match segment:
        case str():
            return [member(segment)]
        case int():
            return _moves(Several((segment,)))
        case Several(keys):
            gets = [getter((key,), _MISSING) for key in keys]
            return [each(lambda node, _: [value for get in gets if (value := get(node)) is not _MISSING])]
        case slice():
            return [
                each(lambda node, _: node[segment] if isinstance(node, list) and segment.step != 0 else [])
            ]
        case Descendants():
            return [each(_descendants)]
        case Filter(Compare(Path("@", (str(name),)), "==", wanted)) if is_number(wanted) or (
            isinstance(wanted, str) and wanted
        ):
            return [CHILDREN, having(name, wanted)]
        case Filter(test):
            return [CHILDREN, where(_predicate(test))]
    return [CHILDREN]


def _descendants(node: Any, root: Any) -> list[Any]:
    found, waiting = [], [node]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(_children(found[-1], root))
    return found


def _predicate(test: Test) -> _Predicate:
    if isinstance(test, Junction):
        combine, parts = all if test.needs_all else any, [_predicate(part) for part in test.tests]
        return lambda node, root: combine(part(node, root) for part in parts)
    if isinstance(test, Exists):
        select, from_root, negated = selector(test.path.segments), test.path.start == "$", test.negated
        return lambda node, root: bool(select(root if from_root else node, root)) is not negated
    left, compare, right = _side(test.left), _COMPARISONS[test.operator], _side(test.right)
    return lambda node, root: compare(left(node, root), right(node, root))


def _side(side: Any) -> Callable[[Any, Any], Any]:
    if not isinstance(side, Path):
        return lambda node, root: side
    get = getter(side.segments, _MISSING)
    return (lambda node, root: get(root)) if side.start == "$" else (lambda node, root: get(node))


def _equal(left: Any, right: Any) -> bool:
    if left == "" or right == "":
        return all(side is None or side is _MISSING or side == "" for side in (left, right))
    pairs = [(left, right)]
    while pairs:  # not `==`, which takes true for 1 and overflows the stack on deep values
        left, right = pairs.pop()
        if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            pairs += zip(left, right, strict=True)
        elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            pairs += [(member, right[name]) for name, member in left.items()]
        elif isinstance(left, list | dict) or left != right or is_number(left) != is_number(right):
            return False
    return True


def _less(left: Any, right: Any) -> bool:
    ordered = (is_number(left) and is_number(right)) or (isinstance(left, str) and isinstance(right, str))
    return ordered and bool(left < right)


_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": _less,
    ">": lambda left, right: _less(right, left),
    "<=": lambda left, right: _less(left, right) or _equal(left, right),
    ">=": lambda left, right: _less(right, left) or _equal(left, right),
}
