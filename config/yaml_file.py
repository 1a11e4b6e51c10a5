"""Reads YAML without retyping what a person typed.

A plain scalar becomes a number only if it prints back the same, so `01067`, `NO` and `12:30`
stay text and `1.10` keeps its zero.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from waybill.config.findings import LocatedDict, LocatedList, Mistake, Origin, Place, Position

MAX_FILE_BYTES = 20_000_000
MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # counted with aliases expanded

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,99})\.[0-9]{1,100}")
_WORDS = {
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys(["null", "Null", "NULL", "~", ""]),
}


def read_text(path: Path, place: Place) -> str | None:
    """A project file's text, or None after a finding."""
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_text(encoding="utf-8-sig")
        place.error(f"the file is larger than {MAX_FILE_BYTES:,} bytes", "split it")
    except UnicodeDecodeError as error:
        position = Position(error.object.count(b"\n", 0, error.start) + 1, 1)
        place.error("the file is not UTF-8 text", "save it with the encoding UTF-8", position=position)
    except OSError as error:
        place.error(f"the file cannot be read: {error.strerror}")
    return None


def read_yaml(path: Path, place: Place, *, all_text: bool = False) -> Place | None:
    """The place of the whole document, with its data as `.document`; None if it cannot be parsed."""
    text = read_text(path, place)
    return None if text is None else parse_yaml(text, place, all_text=all_text)


def parse_yaml(text: str, place: Place, *, all_text: bool = False) -> Place | None:
    try:
        document = _Builder(text, place, all_text).document()
    except Mistake as error:
        place.error(str(error), error.fix, position=error.position)
    except yaml.MarkedYAMLError as error:
        # Not str(error): it can quote the line, and the line can hold a password.
        position = _position(error.problem_mark)
        line = "".join(text.split("\n")[position.line - 1 : position.line])
        place.error(f"not valid YAML: {error.problem}", _syntax_fix(line), position=position)
    except yaml.YAMLError:
        place.error("not valid YAML: it holds a control character", "save it with the encoding UTF-8")
    else:
        return Place(place.file, place.findings, document)
    return None


def _syntax_fix(line: str) -> str:
    if "\t" in line:
        return "indent with spaces, not tabs"
    return "check the indentation, and put quotes around a value that holds [ ] { } , # or a colon"


def _position(mark: Any) -> Position:
    return Position(mark.line + 1, mark.column + 1)


class _Builder:
    """Builds from the parser's events, so that depth and size are checked before they cost anything."""

    def __init__(self, text: str, place: Place, all_text: bool) -> None:
        self._events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self._place = place
        self._all_text = all_text
        self._anchors: dict[str, list[Any]] = {}
        self._replay: list[Any] = []
        self._seen: list[Any] = []

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(self._next(), 0)
                if document is not None and value not in (None, ""):
                    fix = "give each its own file"
                    raise Mistake("a second YAML document starts here", fix, _position(event.start_mark))
                document = value if document is None else document
        return document

    def _next(self) -> Any:
        event = self._replay.pop() if self._replay else next(self._events)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                fix = "put quotes around text that starts with *"
                raise Mistake("this alias has no anchor before it", fix, _position(event.start_mark))
            self._replay += reversed(self._anchors[event.anchor])
            return self._next()
        self._seen.append(event)
        if len(self._seen) > MAX_VALUES:
            raise Mistake(f"more than {MAX_VALUES:,} values", "split the file", _position(event.start_mark))
        return event

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise Mistake(f"nested deeper than {MAX_DEPTH} levels", "", _position(event.start_mark))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            fix = "put quotes around text that starts with !"
            raise Mistake("YAML tags are not supported", fix, _position(event.start_mark))
        first = len(self._seen) - 1
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._dict(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = self._seen[first:]
        return value

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if self._all_text or event.style or event.tag:
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
        return _WORDS.get(text, text)

    def _list(self, depth: int) -> LocatedList:
        result = LocatedList()
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            result.origins.append(Origin(len(result), _position(event.start_mark)))
            result.append(self._value(event, depth))
        return result

    def _dict(self, depth: int) -> LocatedDict:
        result = LocatedDict()
        own: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                fix = "put quotes around a value that starts with {{"
                raise Mistake("a key must be plain text", fix, _position(event.start_mark))
            key, position = event.value, _position(event.start_mark)
            value = self._value(self._next(), depth)
            if key in own:
                message = f'"{key}" already stands on line {result.origins[key].position.line}'
                self._place.error(message, "remove one of the two", position=position)
            elif key == "<<" and not event.style:
                _merge(result, value, event)
            else:
                own.add(key)
                result[key], result.origins[key] = value, Origin(key, position)
        return result


def _merge(target: LocatedDict, value: Any, event: Any) -> None:
    for source in value if isinstance(value, list) else [value]:
        if not isinstance(source, LocatedDict):
            raise Mistake("<< takes a mapping or a list of mappings", "", _position(event.start_mark))
        for key in source:
            if key not in target:
                target[key], target.origins[key] = source[key], source.origins[key]
