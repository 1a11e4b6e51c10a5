"""`SQLQueries('name')/List`. There is no SQL here: a query is a function from its parameters to its rows."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from inspect import signature
from urllib.parse import unquote

from waybill.sandbox.erp.dialect import Dialect
from waybill.sandbox.erp.errors import ErpError, no_matching_record
from waybill.sandbox.erp.resource import page_size
from waybill.sandbox.wire import Record, Reply, Request

SavedQuery = Callable[..., list[Record]]

_VALUE = re.compile(r"'(?P<text>(?:[^']|'')*)'|(?P<number>-?[0-9]+(?:\.[0-9]+)?)")


def list_page(
    queries: Mapping[str, SavedQuery],
    name: str,
    request: Request,
    dialect: Dialect,
    root: str,
    most: int | None,
) -> Reply:
    if (query := queries.get(name.strip("'"))) is None:
        raise no_matching_record()
    pairs = [pair for pair in request.query.split("&") if pair]
    options = {unquote(pair.partition("=")[0]): unquote(pair.partition("=")[2]) for pair in pairs}
    values = {key: _VALUE.fullmatch(value) for key, value in options.items() if not key.startswith("$")}
    if values.keys() != signature(query).parameters.keys() or not options.get("$skip", "0").isdecimal():
        raise _bad_parameter()
    rows = query(**{key: _value(value) for key, value in values.items()})
    skip, size = int(options.get("$skip", 0)), page_size(request, most)
    page = rows[skip:][: size or None]
    content: Record = {dialect.context: f"{root}/$metadata#SAPB1.SQLQueryResult", "value": page}
    if size and len(page) == size:
        kept = "&".join(pair for pair in pairs if not unquote(pair).startswith("$"))
        content[f"{dialect.annotation_prefix}nextLink"] = (
            f"SQLQueries({name})/List?{kept}&$skip={skip + size}"
        )
    return dialect.reply(200, content)


def _value(written: re.Match[str] | None) -> str | Decimal:
    if written is None:
        raise _bad_parameter()
    return Decimal(written["number"]) if written["number"] else written["text"].replace("''", "'")


def _bad_parameter() -> ErpError:
    return ErpError(400, 704, "Parameter error.")
