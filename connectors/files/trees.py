"""Reads the records of JSON, JSON Lines and XML files."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from waybill.config import json_codec
from waybill.config.findings import Mistake, Position
from waybill.config.model import as_list
from waybill.connectors.files import limits
from waybill.connectors.files.tables import Record, folded
from waybill.connectors.files.text import Lines, as_text
from waybill.connectors.listings import FLAW, ORIGIN

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,30})?")
_CUT = "have it sent again if it is cut"


def read_json(file: IO[bytes], encoding: str) -> Any:
    with as_text(file, encoding) as text:
        return _decoded(text.read(), None)


def read_json_lines(file: IO[bytes], encoding: str) -> Iterator[tuple[int, Any]]:
    with as_text(file, encoding) as text:
        for number, line in enumerate(Lines(text), 1):
            if not line.isspace():
                yield number, _decoded(line, Position(number, 1))


def _decoded(text: str, position: Position | None) -> Any:
    try:
        value = json_codec.decode(text)
    except ValueError as error:
        if "recursion" in str(error):
            raise limits.too_deep() from None
        raise Mistake(f"it is not valid JSON ({error})", _CUT, position) from None
    level = [value] if text.count("{") + text.count("[") > limits.DEPTH else []
    for _ in range(limits.DEPTH):
        members = (one.values() if type(one) is dict else one for one in level)
        level = [one for some in members for one in some if type(one) in (dict, list)]
        if not level:
            return value
    raise limits.too_deep()


def read_xml(
    file: IO[bytes], lists: Collection[str] = (), numbers: Collection[str] = (), *, as_written: bool = False
) -> Any:
    """An element named in `lists` is a list even where it stands once. Prefixes of namespaces are dropped."""
    from xml.parsers.expat import ExpatError, errors

    import xmltodict  # slow to import

    def member(path: list[Any], name: str, value: Any) -> tuple[str, Any] | None:
        if len(path) > limits.DEPTH:
            raise limits.too_deep()
        if as_written:
            return name, value
        if name == "@xmlns" or name.startswith("@xmlns:"):
            return None
        name = "@" * name.startswith("@") + name.partition(":")[2] if ":" in name else name
        is_number = name in numbers and type(value) is str and _NUMBER.fullmatch(value)
        return name, json_codec.decode(value) if is_number else value

    try:
        return xmltodict.parse(file, disable_entities=True, postprocessor=member, force_list=lists)
    except ExpatError as error:
        said = errors.messages[error.code]
        raise Mistake(f"it is not valid XML ({said})", _CUT, Position(error.lineno, 1)) from None
    except (ValueError, LookupError) as error:
        if isinstance(error, Mistake):
            raise
        raise Mistake(f"the XML is refused ({error})", "send it in UTF-8, and declare no entities") from None


def records_in(content: Any, find: Callable[[Any], Any] | None, key: str) -> list[Any]:
    """Where the route does not say, the uppermost objects that have the key, with their neighbours."""
    if find:
        found = find(content)
    elif isinstance(content, list) or not key:
        found = content
    else:
        found, level = None, [content]
        while level and not found:
            lists = [as_list(one) for one in level]
            holding = [one for one in lists if any(type(some) is dict and key in some for some in one)]
            found = [record for one in holding for record in one]
            level = [one for some in lists for block in some if type(block) is dict for one in block.values()]
    if not found and found != content and not _is_empty_list(content, key):
        where = "at source.records" if find else f'with the field "{key}"'
        if not find or found is None:
            raise Mistake(f"it has no records {where}", "check the file, source.key and source.records")
    return [one for some in as_list(found or []) for one in as_list(some)]


def _is_empty_list(content: Any, key: str) -> bool:
    """Whatever passes for one is archived unread."""
    return not (_holds_a_value(content, 0) or _holds_a_record(content, folded(key.lstrip("@"))))


def _holds_a_value(content: Any, depth: int) -> bool:
    """Beyond the head of an empty list, such as its date, which in XML is an attribute of the root."""
    if type(content) is not dict:
        return content not in (None, [], "")
    return [] not in content.values() and any(
        _holds_a_value(one, depth + 1) for name, one in content.items() if depth > 1 or name[:1] != "@"
    )


def _holds_a_record(content: Any, key: str) -> bool:
    if type(content) is list:
        return dict in map(type, content)
    return type(content) is dict and any(
        folded(name.lstrip("@")) == key or _holds_a_record(one, key) for name, one in content.items()
    )


def placed(record: Any, origin: str) -> Record:
    if type(record) is not dict:
        return {FLAW: "it is no object with fields", ORIGIN: origin, "value": record}
    record[ORIGIN] = origin
    return record
