"""Turns a path's segments into functions that select as RFC 9535 does.

One rule is ours: in a filter, null and missing equal ''.
A path is walked by generated code: nested loops, without a call or a list for each segment. That code
holds numbered names only, and never anything from a route or a record.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple, TypeVar

from waybill.mapping import path_syntax as syntax
from waybill.mapping.path_syntax import Path, Segment, Segments, is_singular
from waybill.mapping.values import is_number

# It takes the root as its second argument, because a filter may refer to `$`.
Selector = Callable[[Any, Any], list[Any]]

Function = TypeVar("Function", bound=Callable[..., Any])

_DEEPEST = 15  # Python nests 20 loops at most
_Predicate = Callable[[Any, Any], bool]

_MISSING: Any = object()


class Move(NamedTuple):
    """A line that opens a block, in which `node` is the next value on the way."""

    code: str
    operand: Any = None
    wanted: Any = None


_WITHIN = "node if isinstance(node, list) else node.values() if isinstance(node, dict) else ()"
CHILDREN = Move(f"for node in {_WITHIN}:")


def _each(values: Callable[[Any, Any], Iterable[Any]]) -> Move:
    return Move("for node in {operand}(node, root):", values)


def _having(name: str, wanted: Any) -> Move:
    """The usual filter, for a number or a text that is not empty."""
    equal = "node.get({operand}) == {wanted} and type(node[{operand}]) is not bool"
    return Move(f"if isinstance(node, dict) and {equal}:", name, wanted)


def _walker(moves: Sequence[Move]) -> Selector:
    if len(moves) > _DEEPEST:
        moves = [*moves[: _DEEPEST - 1], _each(_walker(moves[_DEEPEST - 1 :]))]
    names: dict[str, Any] = {"MISSING": object()}
    for n, move in enumerate(moves):
        names |= {f"operand_{n}": move.operand, f"wanted_{n}": move.wanted}
    exec(_code(tuple(move.code for move in moves)), names)
    walk: Selector = names["walk"]
    walk.__code__ = walk.__code__.replace()  # its own copy, which Python tunes to its own names
    return walk


@lru_cache(maxsize=256)
def _code(blocks: tuple[str, ...]) -> CodeType:
    lines = ["def walk(node, root):", " found = []"]
    ends_in_all = blocks[-1:] == (CHILDREN.code,)
    body = (*blocks[:-1], f"found += {_WITHIN}") if ends_in_all else (*blocks, "found.append(node)")
    for n, block in enumerate(body):
        lines.append(" " * (n + 1) + block.format(operand=f"operand_{n}", wanted=f"wanted_{n}"))
    return compile("\n".join([*lines, " return found"]), "<path>", "exec")


_children = _walker([CHILDREN])


class Shortcut(NamedTuple):
    """What a function of the message comes down to.

    Most rows and conditions read one field. Loops over many of them read it themselves, and save the calls.
    """

    record: str | None = None
    field: str | None = None
    convert: Callable[[Any, Any], Any] | None = None  # applied to the field, unless that is empty
    test: Callable[[Any], bool] | None = None  # or this, to whatever it holds
    change: Callable[[str], Any] | None = None  # of a converter: all that it does with a text
    remembers: bool = False  # a converter of codes, which depends on the value alone

    @property
    def only_reads(self) -> bool:
        return self.field is not None and not (self.convert or self.test)


def with_shortcut(function: Function, shortcut: Shortcut) -> Function:
    vars(function)["shortcut"] = shortcut
    return function


def shortcut_of(function: Callable[..., Any] | None) -> Shortcut:
    """An empty one for a function that has none."""
    return getattr(function, "shortcut", Shortcut())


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
    return _walker([move for segment in segments for move in _moves(segment)])


def reader(segments: Segments) -> Callable[[Any], Any]:
    """One value or None for a singular path, a list for any other."""
    if is_singular(segments):
        return getter(segments)
    select = selector(segments)
    return lambda root: select(root, root)


def _moves(segment: Segment) -> list[Move]:
    match segment:
        case str():
            found = "(node := node.get({operand}, MISSING)) is not MISSING"
            return [Move(f"if isinstance(node, dict) and {found}:", segment)]
        case int():
            return _moves(syntax.Several((segment,)))
        case syntax.Several(keys):
            gets = [getter((key,), _MISSING) for key in keys]
            return [_each(lambda node, _: [value for get in gets if (value := get(node)) is not _MISSING])]
        case slice():
            return [
                _each(lambda node, _: node[segment] if isinstance(node, list) and segment.step != 0 else [])
            ]
        case syntax.Descendants():
            return [_each(_descendants)]
        case syntax.Filter(syntax.Compare(Path("@", (str(name),)), "==", wanted)) if is_number(wanted) or (
            isinstance(wanted, str) and wanted
        ):
            return [CHILDREN, _having(name, wanted)]
        case syntax.Filter(test):
            return [CHILDREN, Move("if {operand}(node, root):", _predicate(test))]
    return [CHILDREN]


def _descendants(node: Any, root: Any) -> list[Any]:
    found, waiting = [], [node]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(_children(found[-1], root))
    return found


def _predicate(test: syntax.Test) -> _Predicate:
    if isinstance(test, syntax.Junction):
        combine, parts = all if test.needs_all else any, [_predicate(part) for part in test.tests]
        return lambda node, root: combine(part(node, root) for part in parts)
    if isinstance(test, syntax.Exists):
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
