"""Reads YAML without retyping what a person typed.

A plain scalar becomes a number only if it prints back the same, so `01067`, `NO` and `12:30`
stay text and `1.10` keeps its zero.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from waybill.config.findings import LocatedDict, LocatedList, Mistake, Origin, Place, Position

MAX_FILE_BYTES = 20_000_000
MAX_DEPTH = 50
MAX_VALUES = 1_000_000  # counted with aliases expanded

TYPOGRAPHIC_QUOTES = re.compile("[\u201c\u201d\u201e\u2018\u201a].*[\u201c\u201d\u2018\u2019]")

Fill = Callable[[str], str]  # puts values in the place of ${NAME}; raises Mistake

# They come with text that is pasted from a web page or a mail, and YAML does not take them for spaces.
_INVISIBLE = "[\u00a0\u202f\u2007\u200b\ufeff]"
_IN_PLACE_OF_A_SPACE = re.compile(rf"(?:^ *|[:,-]){_INVISIBLE}|{_INVISIBLE}(?: *$|[#:])", re.MULTILINE)
_PASTED = "this line has a no-break space or another invisible character", "type an ordinary space there"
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


def read_yaml(path: Path, place: Place, *, all_text: bool = False, fill: Fill | None = None) -> Place | None:
    """The place of the whole document, with its data as `.document`; None if it cannot be parsed."""
    text = read_text(path, place)
    return None if text is None else parse_yaml(text, place, all_text=all_text, fill=fill, is_draft=True)


def parse_yaml(
    text: str, place: Place, *, all_text: bool = False, fill: Fill | None = None, is_draft: bool = False
) -> Place | None:
    """A draft is also checked for slips that are valid YAML. A snapshot must stay readable as it is."""
    try:
        if "&" in text:
            _check_expanded_size(text)
        document = _Builder(text, place, all_text, fill, is_draft).document()
    except Mistake as error:
        place.error(str(error), error.fix, position=error.position)
    except yaml.MarkedYAMLError as error:
        # Not str(error): it can quote the line, and the line can hold a password.
        position = _position(error.problem_mark)
        lines = text.split("\n")[: position.line]
        pasted = [
            n for n, line in enumerate(lines, 1) if _IN_PLACE_OF_A_SPACE.search(line.partition("# ")[0])
        ]
        if pasted:  # the parser notices only further down
            place.error(*_PASTED, position=Position(pasted[-1], 1))
        else:
            place.error(f"not valid YAML: {error.problem}", _syntax_fix(lines[-1]), position=position)
    except yaml.YAMLError:
        place.error("not valid YAML: it holds a control character", "save it with the encoding UTF-8")
    else:
        return Place(place.file, place.findings, document)
    return None


def _syntax_fix(line: str) -> str:
    if "\t" in line:
        return "indent with spaces, not tabs"
    if re.search(r"""[^"']\$\{\w+\}""", line):
        return 'between brackets, a variable needs quotes, as in "${NAME}"'
    if re.search(r'"[^"]*\\', line):
        return "put single quotes around a value that holds a backslash"
    return "check the indentation, and put quotes around a value that holds [ ] { } , # or a colon"


def _position(mark: Any) -> Position:
    return Position(mark.line + 1, mark.column + 1)


def _too_many(event: Any) -> Mistake:
    return Mistake(f"more than {MAX_VALUES:,} values", "split the file", _position(event.start_mark))


def _check_expanded_size(text: str) -> None:
    """Adds up what the aliases stand for. Expanding them up to the limit would take seconds."""
    total, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    with suppress(yaml.YAMLError):  # the builder may meet an earlier mistake
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
            total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = total - before
            if total > MAX_VALUES:
                raise _too_many(event)


class _Builder:
    """Builds from the parser's events, so that depth and size are checked before they cost anything."""

    def __init__(self, text: str, place: Place, all_text: bool, fill: Fill | None, is_draft: bool) -> None:
        self._events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self._place = place
        self._all_text, self._fill, self._is_draft = all_text, fill, is_draft
        self._lines = text.split("\n") if " #" in text else None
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
            raise _too_many(event)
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
        if self._is_draft and not event.style:
            self._check_plain(event)
        if self._fill and "${" in text:
            try:
                text = self._fill(text)
            except Mistake as mistake:
                self._place.error(str(mistake), mistake.fix, position=_position(event.start_mark))
        return text if self._all_text or event.style or event.tag else plain_value(text)

    def _check_plain(self, event: Any) -> None:
        """Text without quotes that YAML would read otherwise than a person does."""
        text, end = event.value, event.end_mark
        if not text.isascii():
            if _IN_PLACE_OF_A_SPACE.search(text):
                line = end.line if text[0].isprintable() and ":" not in text else event.start_mark.line
                raise Mistake(*_PASTED, Position(line + 1, 1))
            if TYPOGRAPHIC_QUOTES.fullmatch(text):
                fix = "type straight ones; if they belong to the text, put straight ones around them"
                raise Mistake("the value stands in typographic quotes", fix, _position(event.start_mark))
        line = "".join(self._lines[end.line : end.line + 1]) if self._lines and text else ""
        if re.match(r" #[0-9]", line[end.column :]):
            fix = "put quotes around the value, or a space behind the # of a comment"
            raise Mistake("the # and what follows would be dropped as a comment", fix, _position(end))

    def _check_key(self, event: Any) -> None:
        self._check_plain(event)
        before = self._seen[-2]
        if (
            event.value.isdigit()
            and getattr(before, "value", "")[-1:].isdigit()
            and before.end_mark.index + 1 == event.start_mark.index
            and before.end_mark.line == event.start_mark.line
        ):
            fix = "write a decimal point, or put quotes around the number"
            raise Mistake("between brackets, a comma ends the value", fix, _position(before.start_mark))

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
            if self._is_draft and not event.style:
                self._check_key(event)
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


def plain_value(text: str) -> Any:
    """What text without quotes stands for."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return Decimal(text)
    return _WORDS.get(text, text)


def _merge(target: LocatedDict, value: Any, event: Any) -> None:
    for source in value if isinstance(value, list) else [value]:
        if not isinstance(source, LocatedDict):
            raise Mistake("<< takes a mapping or a list of mappings", "", _position(event.start_mark))
        for key in source:
            if key not in target:
                target[key], target.origins[key] = source[key], source.origins[key]
