"""Transformations of text. Each takes a number as its text, and refuses true and false."""

from collections.abc import Callable
from urllib.parse import quote

from pydantic import Field

from waybill.config.findings import Place
from waybill.config.model import AnyText, Text
from waybill.mapping.operands import Convert
from waybill.mapping.scope import Scope
from waybill.mapping.selection import Shortcut, with_shortcut
from waybill.mapping.transformations.base import Converter, Example
from waybill.mapping.values import as_text


def on_text(change: Callable[[str], str]) -> Convert:
    return with_shortcut(
        lambda value, _: change(value if type(value) is str else as_text(value)), Shortcut(change=change)
    )


class Trim(Converter):
    """Removes white space at both ends."""

    examples = [Example("trim", '"  Hex key "', '"Hex key"'), Example("trim", '"   "')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return on_text(str.strip)


class Upper(Converter):
    """Capital letters."""

    examples = [Example("upper", '"m8-dübel"', '"M8-DÜBEL"')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return on_text(str.upper)


class Lower(Converter):
    """Small letters."""

    examples = [Example("lower", '"Info@Example.COM"', '"info@example.com"')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return on_text(str.lower)


class UrlEncode(Converter):
    """Makes the text one part of an address. A step's `path` does this by itself."""

    examples = [Example("url_encode", '"M8 #2/ä.png"', '"M8%20%232%2F%C3%A4.png"')]

    def compile(self, scope: Scope, place: Place) -> Convert:
        return on_text(lambda text: quote(text, safe=""))


class Substring(Converter):
    """A stretch of the text. Past the end it is empty."""

    start: int = Field(1, ge=1, strict=True, description="The first character, counted from 1.")
    length: int | None = Field(None, ge=1, strict=True, description="How many characters; without it, all.")
    examples = [
        Example("{substring: {start: 4, length: 2}}", '"DE-BY-089"', '"BY"'),
        Example("{substring: {start: 4}}", '"DE-BY-089"', '"BY-089"'),
        Example("{substring: {start: 20, length: 2}}", '"DE-BY-089"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        if not self.model_fields_set:
            place.error("substring needs `start` or `length`", "write {substring: {start: 1, length: 40}}")
        first = self.start - 1
        end = None if self.length is None else first + self.length
        return on_text(lambda text: text[first:end])


class Split(Converter):
    """One part of the text. Past the last part it is empty."""

    separator: Text = Field(description="Plain text, never a pattern.")
    part: int = Field(strict=True, description="Which part, counted from 1. The last is -1.")
    examples = [
        Example('{split: {separator: "|", part: 2}}', '"red|XL"', '"XL"'),
        Example('{split: {separator: "|", part: 3}}', '"red|XL"'),
        Example('{split: {separator: ".", part: -1}}', '"M8.20.png"', '"png"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        if not self.part:
            place.at("part").error("there is no part 0", "the first is 1, and the last is -1")
        separator, index = self.separator, self.part - 1 if self.part > 0 else self.part
        return on_text(lambda text: "".join(text.split(separator)[index : index + 1 or None]))


class Replace(Converter):
    """Replaces every occurrence of a text. The search is literal and tells capitals from small letters."""

    search: Text = Field(description="Plain text, never a pattern.")
    replacement: AnyText | None = Field(
        None, alias="with", description="Without it, the matches are removed."
    )
    examples = [
        Example('{replace: {search: ".", with: "-"}}', '"4.0.17"', '"4-0-17"'),
        Example("{replace: {search: x}}", '"X-x-X"', '"X--X"'),
    ]

    def compile(self, scope: Scope, place: Place) -> Convert:
        search, replacement = self.search, self.replacement or ""
        return on_text(lambda text: text.replace(search, replacement))
