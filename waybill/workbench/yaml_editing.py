"""Changes one entry of a YAML text in place, so that comments and formatting stay as they are."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Place, Trail, walk
from waybill.config.yaml_file import parse_yaml

_BOM = "\ufeff"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts lines
_PLAIN = re.compile(r"[^\W\d][\w.-]*")
_RETYPED_BY_EDITORS = {"true", "false", "null", "yes", "no", "on", "off"}
_UNFOLDED = 2**30
_LONGEST_ITEM = 110


@dataclass
class _Node:
    start: int
    end: int
    scalar: str | None = None
    is_flow: bool = False
    children: "list[_Node]" = field(default_factory=list)  # of a block of entries: key, value, key, ...

    def entry(self, name: str) -> "tuple[_Node, _Node] | None":
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next(((key, value) for key, value in pairs if key.scalar == name), None)


class YamlText:
    """Each change is read back, and refused unless it had just the intended effect."""

    def __init__(self, file: str, text: str) -> None:
        self._file = file
        self._text = text.removeprefix(_BOM)
        self._bom = _BOM * text.startswith(_BOM)
        self._newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"

    def __str__(self) -> str:
        return self._bom + self._text

    def append(self, trail: Trail, name: str, items: list[Any]) -> None:
        """Adds to the list `name` of the block at `trail`. The list may be empty or missing."""
        expected = self._document()
        data = walk(expected, trail).value
        existing = data.get(name) or []
        data[name] = [*existing, *items]
        block = self._node(trail)
        if not existing:
            self._set(block, name, items)
        elif (entry := block.entry(name)) and entry[1].children:
            self._extend(entry[1], _item_lines(items), list(map(_flow, items)))
        self._verify(expected)

    def set(self, trail: Trail, name: str, value: Any) -> None:
        expected = self._document()
        walk(expected, trail).value[name] = value
        self._set(self._node(trail), name, value)
        self._verify(expected)

    def _set(self, block: _Node, name: str, value: Any) -> None:
        lines = _entry_lines(name, value)
        if not (entry := block.entry(name)):
            self._extend(block, lines, [f"{name}: {_flow(value)}"])
            return
        key, old = entry
        end = max(old.end, self._text.index(":", key.end) + 1)
        if not block.is_flow:  # the lines go below a comment that stands behind the old value
            self._insert(self._line_end(end), self._new_lines(lines[1:], self._column(key.start)))
        head = f"{name}: {_flow(value)}" if block.is_flow else lines[0]
        self._text = self._text[: key.start] + head + self._text[end:]

    def _extend(self, node: _Node, block_lines: list[str], flow_parts: list[str]) -> None:
        last = node.children[-1]
        line_end = self._line_end(last.end)
        if not node.is_flow:
            self._insert(line_end, self._new_lines(block_lines, self._column(node.start)))
        elif node.end <= line_end:
            self._insert(last.end, "".join(f", {part}" for part in flow_parts))
        else:  # the bracket closes on a later line, so each entry has its own
            has_comma = self._text[last.end : line_end].lstrip().startswith(",")
            lines = [f"{part}," for part in flow_parts[:-1]] + [flow_parts[-1] + "," * has_comma]
            self._insert(line_end, self._new_lines(lines, self._column(node.children[0].start)))
            self._insert(last.end, "" if has_comma else ",")

    def _insert(self, offset: int, text: str) -> None:
        self._text = self._text[:offset] + text + self._text[offset:]

    def _new_lines(self, lines: list[str], column: int) -> str:
        return "".join(f"{self._newline}{' ' * column}{line}" for line in lines)

    def _line_end(self, offset: int) -> int:
        return found.start() if (found := _LINE_BREAK.search(self._text, offset)) else len(self._text)

    def _column(self, offset: int) -> int:
        return len(_LINE_BREAK.split(self._text[:offset])[-1])

    def _node(self, trail: Trail) -> _Node:
        node = _tree(self._text)
        for part in trail:
            found = node.children[part : part + 1] if isinstance(part, int) else node.entry(part)
            if not found or not found[-1].children:
                raise self._refusal()
            node = found[-1]
        return node

    def _document(self) -> Any:
        place = parse_yaml(self._text, Place(self._file))
        return place.document if place else None

    def _verify(self, expected: Any) -> None:
        if json_codec.fingerprint(self._document()) != json_codec.fingerprint(expected):
            raise self._refusal()

    def _refusal(self) -> ConfigError:
        return ConfigError(
            f"{self._file} cannot be changed in that one place, as when an anchor (&, *, <<) shares it "
            "with another; write that part out. Nothing was changed."
        )


def _tree(text: str) -> _Node:
    """Where each value stands. From events, because a composed alias has the position of its anchor."""
    line_starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]

    def offset(mark: Any) -> int:
        return int(line_starts[mark.line] + mark.column)

    open_nodes = [_Node(0, 0)]
    events: Any = yaml.parse(text, yaml.CSafeLoader)
    for event in events:
        start, end = offset(event.start_mark), offset(event.end_mark)
        if isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            node.end = end if node.is_flow else node.children[-1].end
        elif isinstance(event, yaml.CollectionStartEvent):
            # An anchor moves a block's start, but the event ends at its first key or dash, or just behind.
            start = start if event.flow_style else end - (text[end - 1 : end] == "-")
            node = _Node(start, end, is_flow=bool(event.flow_style))
            open_nodes[-1].children.append(node)
            open_nodes.append(node)
        elif isinstance(event, yaml.NodeEvent):
            end = start + len(text[start:end].rstrip())  # a block of text ends behind its line break
            open_nodes[-1].children.append(_Node(start, end, getattr(event, "value", None)))
    return open_nodes[0].children[0]


def _flow(value: Any) -> str:
    """On one line, such that the project's reader gives it back unchanged."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(name)}: {_flow(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json_codec.encode(value).decode()
    if _PLAIN.fullmatch(value) and value.lower() not in _RETYPED_BY_EDITORS:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=_UNFOLDED).rstrip()


def _entry_lines(name: str, value: Any) -> list[str]:
    """`name: value` as lines of a block."""
    if not value or not isinstance(value, dict | list):
        return [f"{_flow(name)}: {_flow(value)}"]
    if isinstance(value, list):
        inner = _item_lines(value)
    else:
        inner = [line for entry in value.items() for line in _entry_lines(*entry)]
    return [f"{_flow(name)}:", *(f"  {line}" for line in inner)]


def _item_lines(items: list[Any]) -> list[str]:
    """The lines of a block list. An item stays on one line unless it is long or holds further blocks."""
    lines = []
    for item in items:
        is_long = len(_flow(item)) > _LONGEST_ITEM
        if isinstance(item, dict) and (is_long or any(map(_holds_blocks, item.values()))):
            first, *rest = [line for entry in item.items() for line in _entry_lines(*entry)]
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
        else:
            lines.append(f"- {_flow(item)}")
    return lines


def _holds_blocks(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
