"""Turns a path's segments into closures that select as RFC 9535 does.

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

# Each takes the root as its second argument, because a filter may refer to `$`.
Selector = Callable[[Any, Any], list[Any]]
_Step = Callable[[list[Any], Any], list[Any]]
_Predicate = Callable[[Any, Any], bool]

_MISSING: Any = object()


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
    plain = next((count for count in range(len(segments)) if not is_singular(segments[: count + 1])), None)
    start = getter(segments[:plain], _MISSING)
    steps = [] if plain is None else [_step(segment) for segment in segments[plain:]]

    def select(node: Any, root: Any) -> list[Any]:
        found = start(node)
        nodes = [] if found is _MISSING else [found]
        for step in steps:
            nodes = step(nodes, root)
        return nodes

    return select


def reader(segments: Segments) -> Callable[[Any], Any]:
    """One value or None for a singular path, a list for any other."""
    if is_singular(segments):
        return getter(segments)
    select = selector(segments)
    return lambda root: select(root, root)


def _step(segment: Segment) -> _Step:
    match segment:
        case str():
            return _member(segment)
        case int():
            return _step(Several((segment,)))
        case Several(keys):
            gets = [getter((key,), _MISSING) for key in keys]
            return lambda nodes, _: [v for n in nodes for get in gets if (v := get(n)) is not _MISSING]
        case slice(step=0):
            return lambda nodes, _: []
        case slice():
            return lambda nodes, _: [v for n in nodes if isinstance(n, list) for v in n[segment]]
        case Descendants():
            return _descendants
        case Filter(test):
            return _filter(test)
    return _children


def _member(name: str) -> _Step:
    def members(nodes: list[Any], _: Any) -> list[Any]:
        found = []
        for node in nodes:
            if isinstance(node, dict) and name in node:
                found.append(node[name])
        return found

    return members


def _children(nodes: list[Any], _: Any) -> list[Any]:
    children: list[Any] = []
    for node in nodes:
        if isinstance(node, list):
            children += node
        elif isinstance(node, dict):
            children += node.values()
    return children


def _descendants(nodes: list[Any], root: Any) -> list[Any]:
    found, waiting = [], nodes[::-1]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(_children(found[-1:], root))
    return found


def _filter(test: Test) -> _Step:
    match test:
        case Compare(Path("@", (str(name),)), "==", wanted) if is_number(wanted) or (
            isinstance(wanted, str) and wanted
        ):
            return _having(name, wanted)
    holds = _predicate(test)
    return lambda nodes, root: [child for child in _children(nodes, root) if holds(child, root)]


def _having(name: str, wanted: Any) -> _Step:
    """The usual filter, without a call per element."""

    def having(nodes: list[Any], root: Any) -> list[Any]:
        found = []
        for child in _children(nodes, root):
            if isinstance(child, dict) and child.get(name) == wanted and type(child[name]) is not bool:
                found.append(child)
        return found

    return having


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
