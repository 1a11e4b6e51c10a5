"""GraphQL on a REST connection: a query read by its cursors, and whether a mutation has been carried out."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import RecordRejected, RunAborted, TryLater, WaybillError
from waybill.config.findings import Place
from waybill.config.model import as_list
from waybill.config.route import Step, Update
from waybill.connectors.answers import member, reports_error
from waybill.connectors.graphql_lists import cut_list, inner_sizes
from waybill.connectors.listings import FLAW
from waybill.connectors.page_size import PageSize, TooMuch
from waybill.connectors.protocols import Answer, Page, Query

_PAGE_SIZE = 100
_COMMENT_OR_TEXT = re.compile(r'""".*?"""|"(?:[^"\\\n]|\\.)*"|#[^\n]*', re.DOTALL)
_FIRST = re.compile(r"\$first\s*:\s*Int!?(?:\s*=\s*([1-9][0-9]*))?")
_ERRORS = re.compile(r"\w*[uU]serErrors|errors")
_ALIASED = re.compile(r"\b(\w+)\s*:\s*\w+")  # the answer has such a field under the first name

Post = Callable[[bytes, int | None], Awaitable[Answer]]  # a body, for an answer of at most so many bytes


def check_query(text: str, place: Place) -> None:
    words = _words(text)
    if words[:1] in (["mutation"], ["subscription"]):
        place.error("a source reads with a query", "begin it with `query`")
    elif {"first", "$first", "pageInfo"} & set(words) and not {"$after", "hasNextPage", "endCursor"} <= set(
        words
    ):
        fix = "pass `after: $after`, and ask for `pageInfo { hasNextPage endCursor }`"
        place.error("only the first page would be read", fix)


def check_step(step: Step, place: Place) -> None:
    parts: list[tuple[Step | Update, Place]] = [(step, place)]
    for options, at in parts + ([(step.update, place.at("update"))] if step.update else []):
        words = _words(options.graphql or "")
        if not options.graphql:
            at.error("in GraphQL, a create and an update each have their own mutation", "add `graphql`")
        elif "mutation" not in words:
            at.at("graphql").error("a step writes with a mutation", "begin it with `mutation`")
        elif not (step.success or any(map(_ERRORS.fullmatch, _words(_ALIASED.sub(r"\1", options.graphql))))):
            fix = "ask for `userErrors { field message }`, or say with `success` what the answer must hold"
            at.at("graphql").error("a refusal would not show in the answer", fix)
        if options.bulk or options.method not in (None, "POST") or step.mode == "read":
            at.error("a mutation is one POST for each record", "remove bulk, method and mode")
    if step.find and not step.find_at:
        place.at("find").error("`find` cannot search through GraphQL", "name a REST list as `find_at`")


def mutation_name(text: str) -> str:
    """That of its first field, or of its alias."""
    body = _COMMENT_OR_TEXT.sub(" ", text).partition("{")[2]
    return next(iter(_words(body)), "")


def request_body(text: str, variables: bytes) -> bytes:
    return b'{"query":%b,"variables":%b}' % (json_codec.encode(text), variables)


async def read_pages(post: Post, query: Query, text: str, timeout: float) -> AsyncIterator[Page]:
    first = _FIRST.search(bare := _COMMENT_OR_TEXT.sub(" ", text))
    size = PageSize(int(first[1] or _PAGE_SIZE) if first else 1, timeout, "the query's $first")
    variables: dict[str, Any] = {}

    def ask(count: int, most_bytes: int | None) -> Awaitable[Answer]:
        sized = variables | {"first": count} if first else variables
        return post(request_body(text, json_codec.encode(sized)), most_bytes)

    while True:
        body = (await size.read(ask)).json()
        listing = next(_listings(member(body, "data")), None)
        info, total = member(listing, "pageInfo"), member(listing, "totalCount")
        records = query.records(body) if query.records else _nodes(listing)
        if not isinstance(records, list):
            raise RunAborted(
                "the answer has no list of records where expected; set source.records to its path"
            )
        more, cursor = member(info, "hasNextPage"), member(info, "endCursor")
        if "$after" in text and (more is None or (more and cursor in (None, variables.get("after")))):
            raise RunAborted("the answer's pageInfo does not say where the next page is")
        sizes = inner_sizes(bare, {"first": size.current} if first else {})
        for record in records if sizes else ():
            if isinstance(record, dict) and (why := cut_list(record, sizes)):
                record[FLAW] = why
        yield Page(records, total=total if type(total) is int else None)
        if not more:
            return
        variables["after"] = cursor


def throttled_for(body: Any) -> float | None:
    """The seconds until there is room, if the request was turned away for its cost."""
    if member(body, "data") or "THROTTLED" not in _codes(body):
        return None
    cost = partial(member, body, "extensions", "cost")
    try:
        lacking = cost("requestedQueryCost") - cost("throttleStatus", "currentlyAvailable")
        return max(float(lacking / cost("throttleStatus", "restoreRate")), 0.1)
    except (TypeError, ArithmeticError):
        return 1


def request_failure(body: Any) -> WaybillError | None:
    if not (errors := member(body, "errors")):
        return None
    reason, codes = _in_words(errors), _codes(body)
    if throttled_for(body):
        return TryLater(reason, maybe_applied=False, outage=True)
    if "INTERNAL_SERVER_ERROR" in codes:
        return TryLater(reason, maybe_applied=True, outage=False)
    if "MAX_COST_EXCEEDED" in codes:
        refused = TooMuch(reason, timed_out=False)
        refused.maybe_applied = refused.may_land_late = False
        return refused
    error = RecordRejected(reason)
    error.maybe_applied = "data" in body  # which is left out only if the server never began
    return error


def mutation_failure(body: Any) -> WaybillError | None:
    """Of an answer without `errors`."""
    data = member(body, "data")
    results = [one for field in data.values() for one in _results(field)] if isinstance(data, dict) else []
    refusals = list(filter(None, map(_refusal, results)))
    if refusals:
        error = RecordRejected("; ".join(refusals))
        error.maybe_applied = len(refusals) < len(results)  # each of several mutations stands alone
        return error
    if not results or None in results:
        return TryLater("the answer holds no result of the mutation", maybe_applied=True, outage=False)
    return None


def _results(field: Any) -> list[Any]:
    """An API may group its mutations, as in `product { save { userErrors } }`, or list their results."""
    if isinstance(field, list):
        return _listed_results(field) or [field]
    if not (isinstance(field, dict) and field):
        return [field]
    if _has_errors_field(field) or reports_error(field):
        lists = [
            value for name, value in field.items() if type(value) is list and not _ERRORS.fullmatch(name)
        ]
        return [field, *(one for rows in lists for one in _listed_results(rows))]
    inner = [one for name, value in field.items() if name != "__typename" for one in _results(value)]
    if all(one is None or _has_errors_field(one) for one in inner):
        return inner or [field]
    return [field, *filter(_has_errors_field, inner)]


def _listed_results(rows: list[Any]) -> list[Any]:
    return [one for row in rows for one in _results(row) if _has_errors_field(one) or reports_error(one)]


def _has_errors_field(result: Any) -> bool:
    return isinstance(result, dict) and any(map(_ERRORS.fullmatch, result))


def _refusal(result: Any) -> str | None:
    members = result.items() if isinstance(result, dict) else ()
    errors = next((value for name, value in members if value and _ERRORS.fullmatch(name)), None)
    return _in_words(errors or result) if errors or result is False or reports_error(result) else None


def _in_words(errors: Any) -> str:
    def one(error: Any) -> str:
        field = ".".join(map(str, as_list(member(error, "field") or [])))
        message = member(error, "message") or json_codec.encode(error).decode()
        return f"{field}: {message}" if field else str(message)

    return "; ".join(map(one, as_list(errors)))


def _codes(body: Any) -> list[Any]:
    return [member(error, "extensions", "code") for error in as_list(member(body, "errors"))]


def _words(text: str) -> list[str]:
    return re.findall(r"\$?\w+", _COMMENT_OR_TEXT.sub(" ", text))


def _listings(value: Any) -> Iterator[Any]:
    """What the Relay convention calls connections; not those inside records."""
    if isinstance(value, dict) and "pageInfo" in value:
        yield value
    elif isinstance(value, dict):
        for inner in value.values():
            yield from _listings(inner)


def _nodes(listing: Any) -> Any:
    edges = member(listing, "edges")
    return [member(edge, "node") for edge in edges] if isinstance(edges, list) else member(listing, "nodes")
