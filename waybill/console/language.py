"""The language of the request that is being answered, and its catalogues."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files

from babel.dates import format_date
from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.numbers import format_decimal

LANGUAGES = ("en", "de")  # the source is written in the first

_language: ContextVar[str] = ContextVar("language", default=LANGUAGES[0])


def language() -> str:
    return _language.get()


@contextmanager
def speaking(name: str) -> Iterator[None]:
    before = _language.set(name)
    try:
        yield
    finally:
        _language.reset(before)


def preferred_language(accept_language: str) -> str:
    """Browsers list theirs in the order of preference."""
    wanted = (part.partition(";")[0].partition("-")[0].strip().lower() for part in accept_language.split(","))
    return next((name for name in wanted if name in LANGUAGES), LANGUAGES[0])


@cache
def catalogue(name: str, domain: str) -> Catalog:
    if name == LANGUAGES[0]:
        return Catalog(name)
    return read_po(io.BytesIO((files("waybill.console") / "locales" / name / f"{domain}.po").read_bytes()))


@cache
def _translations(name: str) -> NullTranslations:
    """Compiled here, so that there is no build step."""
    write_mo(compiled := io.BytesIO(), catalogue(name, "pages"))
    compiled.seek(0)
    return GNUTranslations(compiled)


def N_(message: str) -> str:  # noqa: N802  (gettext's name)
    """Marks a text for the catalogue that is translated where it is shown."""
    return message


def _(message: str, **values: object) -> str:
    text = _translations(language()).gettext(message)
    return text % values if values else text


def plural(one: str, many: str, count: int) -> str:
    return _translations(language()).ngettext(one, many, count)


def ngettext(one: str, many: str, count: int, **values: object) -> str:
    return plural(one, many, count) % {"count": number(count), **values}


def number(value: float) -> str:
    return format_decimal(value, locale=language())


def day(value: date) -> str:
    return format_date(value, _("d MMM y"), locale=language())
