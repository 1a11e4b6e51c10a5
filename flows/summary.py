"""A flow run's summary, in Markdown."""

import re
import string
from collections.abc import Iterator, Sequence
from urllib.parse import quote, urlencode

from waybill.engine.reports import RunReport, composition, in_words
from waybill.flows.results import Result
from waybill.operations.run_results import RunCause
from waybill.state.reconciliations import Reconciliation
from waybill.state.rows import CASE_STATUSES

MOST_CAUSES = 20
_LONGEST_TEXT = 1000
# Prefect's UI makes a link of any address, however it is escaped, unless it is code.
_MARKUP = re.compile(rf"((?:https?://|www\.|@)[\w.:/@+-]*)|[{re.escape(string.punctuation)}]", re.I)


def summary(result: Result, console: str | None) -> str:
    """`console` is its address, while there is one to link to."""
    state, links = result.state, _Links(console)
    blocks = [f"## {state['name']}"]
    if state["type"] in ("CANCELLED", "CRASHED") or result.errors or not result.parts:
        blocks.append(plain(state["message"]))
    for part in result.parts:
        blocks += _part(part, links)
    if result.causes:
        blocks += ["### Causes", *_causes(result.causes, links)]
    cases = {part.route for part in result.parts if any(map(part.jobs.get, CASE_STATUSES))}
    for route_id in sorted(cases):
        link = links.to(f"All open cases of {route_id}", "cases", route=route_id)
        blocks.append(link if console else plain(f"To see the open cases: waybill cases list {route_id}"))
    return "\n\n".join(filter(None, blocks))


def plain(text: str | None) -> str:
    """Labels and reasons come from other systems, and must not turn into links, images or markup."""
    words = " ".join((text or "").split())
    words = words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}…"
    return _MARKUP.sub(lambda match: f"`{match[1]}`" if match[1] else f"&#{ord(match[0])};", words)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


class _Links:
    def __init__(self, console: str | None) -> None:
        self._console = console

    def to(self, text: str, *path: str, **query: object) -> str:
        if not self._console:
            return plain(text)
        address = "/".join([self._console, *(quote(part, safe="") for part in path)])
        return f"[{plain(text)}]({address}?{urlencode(query)})"


def _part(report: RunReport, links: _Links) -> Iterator[str]:
    run = links.to(
        f"{report.type.capitalize()} run {report.id}", "history", route=report.route, run=report.id
    )
    facts = [f"{run} of {plain(report.route)}", f"snapshot {report.snapshot}"]
    facts += [] if report.seconds is None else [f"{report.seconds:.1f} s"]
    facts += [f"started by {plain(report.started_by)}"] if report.started_by else []
    jobs = "" if report.type == "reconcile" else f" {composition(report.jobs)}."
    yield f"{', '.join(facts)}: **{in_words(report.own_status)}**.{jobs}"
    yield from map(plain, [report.own_reason, *report.notes])
    if report.reconciliation:
        yield from _findings(report.reconciliation)


def _findings(found: Reconciliation) -> Iterator[str]:
    yield plain(found.in_words)
    yield from (plain(f"The step {step} was not checked: {why}") for step, why in found.not_checked.items())
    rows = [
        [plain(one.label or one.key), one.kind.replace("_", " "), plain(one.in_words), one.result]
        for one in found.findings
    ]
    if rows:
        yield table(["Record", "Finding", "Details", "Result"], rows)
    if (more := found.total - len(rows)) > 0:
        yield f"Not listed: {more:,} more findings."


def _causes(causes: Sequence[RunCause], links: _Links) -> Iterator[str]:
    rows = [_cause(one, links) for one in causes[:MOST_CAUSES]]
    yield table(["Records", "Outcome", "Step", "Cause", "Which"], rows)
    if rest := causes[MOST_CAUSES:]:
        yield f"Not listed: {len(rest):,} more causes, of {sum(one.cause.count for one in rest):,} records."


def _cause(found: RunCause, links: _Links) -> list[str]:
    cause = found.cause
    if cause.status in CASE_STATUSES:
        count = links.to(f"{cause.count:,}", "routes", cause.route, "cases", cause=cause.id)
        labels = [
            links.to(label, "routes", cause.route, "case", key=key) for key, label in found.examples.items()
        ]
    else:
        count = f"{cause.count:,}"
        labels = [
            links.to(label, "history", route=cause.route, key=key) for key, label in found.examples.items()
        ]
    if more := cause.count - len(labels):
        labels.append(f"and {more:,} more")
    return [count, cause.status, plain(cause.step), plain(cause.reason), ", ".join(labels)]
