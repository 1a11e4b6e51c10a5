"""Paths and headers with `{{key}}` and `{{PATH}}` placeholders. A value never becomes more than a value."""

import re
from urllib.parse import quote

from waybill.config.findings import Place
from waybill.mapping import MappingFailed, Message, Scope, compile_path, to_text

KEY = "key"
MAX_LENGTH = 8000

_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_UNRESERVED = re.compile(r"[\w.~-]+", re.ASCII)
_DOT_SEGMENT = re.compile(r"(^|/)\.\.?(/|$)")


def split_template(text: str, place: Place) -> tuple[list[str], list[str]]:
    """The texts around the placeholders, and their names."""
    parts = _PLACEHOLDER.split(text)
    if any("{" in literal or "}" in literal for literal in parts[::2]):
        place.error("a placeholder needs two braces on each side", "write it as in articles/{{key}}")
    return parts[::2], parts[1::2]


class Template:
    def __init__(self, text: str, scope: Scope, place: Place) -> None:
        self.text = text
        around, self.names = split_template(text, place)
        literals = [self._literal(part) for part in around]
        self.fixed_part = literals[0]  # up to the first placeholder
        self._placeholders = [
            (name, None if name == KEY else compile_path(name, scope, place), following)
            for name, following in zip(self.names, literals[1:], strict=True)
        ]
        # For change detection: Create turning into Change is no change.
        self._data_readers = [read for name, read, _ in self._placeholders if read and name != "EventType"]
        self.has_data = bool(self._data_readers)

    def data(self, message: Message) -> list[object]:
        """What the record contributes."""
        return [read(message) for read in self._data_readers]

    def render(self, message: Message, key: str | None) -> str:
        text = self.fixed_part
        for name, read, following in self._placeholders:
            value = read(message) if read else key
            if value is None or value == "":
                raise MappingFailed(f"{{{{{name}}}}} in {self.text} is empty")
            value = value if type(value) is str else to_text(value)
            harmless = value.isascii() and value.isalnum()
            text += (value if harmless else self._encode(value, text, following)) + following
        if len(text) > MAX_LENGTH:
            raise MappingFailed(f"{self.text} comes out longer than {MAX_LENGTH} characters")
        return text

    def _literal(self, text: str) -> str:
        return text

    def _encode(self, value: str, before: str, after: str) -> str:
        raise NotImplementedError


class PathTemplate(Template):
    """Relative to the connection's url."""

    def __init__(self, text: str, scope: Scope, place: Place) -> None:
        super().__init__(text.lstrip("/"), scope, place)
        if re.match(r"\w+://", text) or _DOT_SEGMENT.search(text.partition("?")[0]):
            place.error("a path stays below the connection's url", "write only the part after that url")

    def render(self, message: Message, key: str | None) -> str:
        path = Template.render(self, message, key)
        if "." in path and _DOT_SEGMENT.search(path.partition("?")[0]):
            raise MappingFailed(f'"{path}" would address another record: "." and ".." cannot stand in a path')
        return path

    def _literal(self, text: str) -> str:
        return quote(text, safe="%/?&=:@!$'()*+,;[]")

    def _encode(self, value: str, before: str, after: str) -> str:
        if _UNRESERVED.fullmatch(value):
            return value
        in_odata_quotes = before.endswith("'") and after.startswith("'")
        return quote(value.replace("'", "''") if in_odata_quotes else value, safe="")


class HeaderTemplate(Template):
    def __init__(self, text: str, scope: Scope, place: Place) -> None:
        super().__init__(text, scope, place)
        if not _fits_a_header(_PLACEHOLDER.sub("", text)):
            place.error("a header cannot hold a line break or a letter outside ASCII")

    def _encode(self, value: str, before: str, after: str) -> str:
        if not _fits_a_header(value):
            raise MappingFailed(f"the header {self.text} would hold a line break or a letter outside ASCII")
        return value


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
