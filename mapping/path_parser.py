"""Parses a path with jsonpath-ng's grammar, and refuses what we could not evaluate rightly.

The tokens are our own: its lexer knows no umlauts, drops the meaning of string escapes
and reads decimals as floats.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from threading import Lock
from types import SimpleNamespace
from typing import Any

from jsonpath_ng import jsonpath as nodes
from jsonpath_ng.exceptions import JSONPathError
from jsonpath_ng.ext import filter as filters
from jsonpath_ng.ext.parser import ExtendedJsonPathParser

from waybill.config.findings import Mistake
from waybill.mapping import path_syntax as syntax
from waybill.mapping.path_syntax import Path

_MAX_CHARACTERS = 2000
_MAX_FILTERS = 50  # they nest, and so do their closures
_TOKEN = re.compile(
    r"""(?P<space>\s+)
    |(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    |(?P<FLOAT>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,3})?|[eE][+-]?[0-9]{1,3}))
    |(?P<NUMBER>-?(?:0|[1-9][0-9]*)(?![0-9]))
    |(?P<ID>(?:[A-Za-z_]|[^\0-\x7f])(?:[\w-]|[^\0-\x7f])*)
    |(?P<FILTER_OP>[=!<>]=|[<>])|(?P<AND>&&)|(?P<OR>\|\|)|(?P<DOUBLEDOT>\.\.)
    |(?P<mark>[$@.*\[\](),:?!])""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"true": ("BOOL", True), "false": ("BOOL", False), "null": ("NULL", "null")}
_NAME_FIX = "write a name with other characters as ['its name'], and text in a filter in quotes"
_FILTER_FIX = "write a filter as [?@.Field == 'text'], joined by && or ||"
_PARSER, _PARSING = ExtendedJsonPathParser(), Lock()  # making one takes longer than parsing


def parse(text: str) -> Path:
    if len(text) > _MAX_CHARACTERS or text.count("?") > _MAX_FILTERS:
        raise Mistake(f"it has more than {_MAX_CHARACTERS} characters or {_MAX_FILTERS} filters")
    try:
        with _PARSING:
            tree = _PARSER.parse_token_stream(_tokens(text))
        path = _path(tree)
    except (JSONPathError, RecursionError):
        raise Mistake(
            "it is not a path that Waybill reads", _FILTER_FIX if "?" in text else _NAME_FIX
        ) from None
    if path.start == "@":
        raise Mistake("@ stands only inside a filter", "in a list, write Element")
    return path


def _tokens(text: str) -> Iterator[Any]:
    position, previous = 0, ""
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match:
            raise Mistake(f'"{text[position]}" is not expected at character {position + 1}', _NAME_FIX)
        position = match.end()
        if match.lastgroup != "space":
            kind, value = _token(str(match.lastgroup), match.group(), previous)
            yield SimpleNamespace(
                type=kind, value=value, quoted=True, lineno=1, col=position, lexpos=position
            )
            previous = kind


def _token(kind: str, text: str, previous: str) -> tuple[str, Any]:
    if kind == "text":
        return "ID", _unquote(text)
    if kind in ("NUMBER", "FLOAT"):
        return kind, int(text) if kind == "NUMBER" else Decimal(text)
    if text in _WORDS:
        return _WORDS[text]
    if kind == "ID" and previous == "FILTER_OP":
        raise Mistake(f'"{text}" could be text or a field', f"write '{text}', @.{text} or $.{text}")
    return text if kind == "mark" else kind, text


def _unquote(quoted: str) -> str:
    as_json = {"\\'": "'", '"': '\\"'}
    inner = re.sub(r'\\.|"', lambda match: as_json.get(match.group(), match.group()), quoted[1:-1])
    try:
        return str(json.loads(f'"{inner}"'))
    except ValueError:
        raise Mistake(f"{quoted} holds an unknown escape", "write a backslash as \\\\") from None


def _path(tree: Any) -> Path:
    first, *rest = _in_order(tree)
    if isinstance(first, nodes.Root | nodes.This):
        return Path("$" if isinstance(first, nodes.Root) else "@", tuple(map(_segment, rest)))
    return Path("", tuple(map(_segment, [first, *rest])))


def _in_order(tree: Any) -> list[Any]:
    if isinstance(tree, nodes.Child):
        return _in_order(tree.left) + _in_order(tree.right)
    if isinstance(tree, nodes.Descendants):
        return [*_in_order(tree.left), syntax.Descendants(), *_in_order(tree.right)]
    return [tree]


def _segment(node: Any) -> syntax.Segment:
    match node:
        case syntax.Descendants():
            return node
        case nodes.Fields(fields=keys) | nodes.Index(indices=keys):
            return keys[0] if len(keys) == 1 else syntax.Several(tuple(keys))
        case nodes.Wildcard():
            return syntax.Wildcard()
        case nodes.Slice():
            return slice(node.start, node.end, node.step)
        case filters.Filter():
            tests = tuple(map(_test, node.expressions))
            return syntax.Filter(tests[0] if len(tests) == 1 else syntax.Junction(True, tests))
    raise Mistake("it is not a path that Waybill reads", _NAME_FIX)


def _test(node: Any) -> syntax.Test:
    if isinstance(node, filters.And | filters.Or):
        return syntax.Junction(isinstance(node, filters.And), tuple(map(_test, node.operands)))
    left = _path(node.target)
    if not left.start:  # the grammar would take a literal on the left for a name
        raise Mistake("a test in a filter starts with @ or $", _FILTER_FIX)
    if node.op in (None, "!"):
        return syntax.Exists(left, negated=node.op == "!")
    if not syntax.is_singular(left.segments):
        raise Mistake("a filter compares single values only", _FILTER_FIX)
    right = _path(node.value) if isinstance(node.value, nodes.JSONPath) else node.value
    return syntax.Compare(left, node.op, right)
