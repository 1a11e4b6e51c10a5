"""Turns templates into pages, and knows their addresses. Everything that they print is escaped."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from waybill.config import json_codec
from waybill.console import wording
from waybill.engine.reports import composition, duration

ROOT = "/console"


def address(*parts: str, **query: object) -> str:
    """Every part is encoded, so no name or key can lead elsewhere. Empty query values are left out."""
    path = "/".join(quote(part, safe="") for part in parts)
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{ROOT}/{path}" + f"?{given}" * bool(given)


_templates = Environment(
    loader=PackageLoader("waybill.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(address=address, OUTCOMES=wording.OUTCOMES, DECISIONS=wording.DECISIONS)
_templates.filters.update(
    company_time=wording.company_time,
    composition=composition,
    counted=wording.counted,
    duration=duration,
    length_of_time=wording.length_of_time,
    number="{:,}".format,
    pretty=json_codec.pretty,
    run_type=wording.run_type,
    sentence=wording.sentence,
)


def render(template: str, status_code: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status_code)
