"""Writes the function that walks a path: nested loops, without a call or a list for each segment.

The code holds numbered names only, and never anything from a route or a record.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

# It takes the root as its second argument, because a filter may refer to `$`.
Selector = Callable[[Any, Any], list[Any]]

_DEEPEST = 15  # Python nests 20 loops at most


class Move(NamedTuple):
    """A line that opens a block, in which `node` is the next value on the way."""

    code: str
    operand: Any = None
    wanted: Any = None


CHILDREN = Move(
    "for node in node if isinstance(node, list) else node.values() if isinstance(node, dict) else ():"
)


def member(name: str) -> Move:
    return Move("if isinstance(node, dict) and (node := node.get({operand}, MISSING)) is not MISSING:", name)


def each(values: Callable[[Any, Any], Iterable[Any]]) -> Move:
    return Move("for node in {operand}(node, root):", values)


def where(holds: Callable[[Any, Any], bool]) -> Move:
    return Move("if {operand}(node, root):", holds)


def having(name: str, wanted: Any) -> Move:
    """The usual filter, for a number or a text that is not empty."""
    equal = "node.get({operand}) == {wanted} and type(node[{operand}]) is not bool"
    return Move(f"if isinstance(node, dict) and {equal}:", name, wanted)


def walker(moves: Sequence[Move]) -> Selector:
    if len(moves) > _DEEPEST:
        moves = [*moves[: _DEEPEST - 1], each(walker(moves[_DEEPEST - 1 :]))]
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
    for n, block in enumerate((*blocks, "found.append(node)")):
        lines.append(" " * (n + 1) + block.format(operand=f"operand_{n}", wanted=f"wanted_{n}"))
    return compile("\n".join([*lines, " return found"]), "<path>", "exec")
