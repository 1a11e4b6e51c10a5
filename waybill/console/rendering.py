"""Turns templates into pages, and knows their addresses. Everything that they print is escaped."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from waybill.config import json_codec
from waybill.console import wording
from waybill.console.explanations import explain
from waybill.console.language import _, day, language, number, plural

ROOT = "/console"


def address(*parts: str, **query: object) -> str:
    """Every part is encoded, so no name or key can lead elsewhere. Empty query values are left out."""
    path = "/".join(quote(part, safe="") for part in parts)
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{ROOT}/{path}" + f"?{given}" * bool(given)


def _gettext(message: str, **values: object) -> Markup:
    """A value may be markup that a template has made."""
    return escape(_(message)) % values if values else escape(_(message))


def _ngettext(one: str, many: str, count: int, **values: object) -> Markup:
    return escape(plural(one, many, count)) % {"count": number(count), **values}


def _value(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "—"
    return json_codec.encode(value).decode()


_templates = Environment(
    loader=PackageLoader("waybill.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    _=_gettext,
    ngettext=_ngettext,
    address=address,
    explain=explain,
    language=language,
    DECISIONS=wording.DECISIONS,
    FINDINGS=wording.FINDINGS,
    OUTCOMES=wording.OUTCOMES,
    RUN_TYPES=wording.RUN_TYPES,
    STANDINGS=wording.STANDINGS,
    TERMS=wording.TERMS,
)
_templates.filters.update(
    company_time=wording.company_time,
    composition=wording.composition,
    day=day,
    length_of_time=wording.length_of_time,
    number=number,
    person=wording.person,
    pretty=json_codec.pretty,
    sentence=wording.sentence,
    value=_value,
    values_in_words=wording.values_in_words,
)


def render(template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status_code)
