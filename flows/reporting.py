"""What Prefect shows of a run that is over: its state and its summary."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed, Running

from waybill.engine.live import RunView
from waybill.engine.reports import RunReport, composition, in_words, with_follow_ups

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
_PROBLEMS = 100


def final_state(report: RunReport, data: Any = None) -> State[Any]:
    """Only a run that needs no attention is green."""
    name = in_words(report.status).capitalize()
    message = "; ".join(part.own_reason or composition(part.jobs) for part in report.parts)
    if report.status in ("not_started", "cancelled"):
        return Cancelled(name=name, message=message)
    if report.needs_attention:
        return Failed(name=name, message=message)
    return Completed(name="Completed" if report.status == "succeeded" else name, message=message, data=data)


def summary(report: RunReport) -> str:
    return "\n\n".join(map(_part, report.parts))


def _part(report: RunReport) -> str:
    lines = [
        f"### {in_words(report.own_status).capitalize()}",
        f"{report.type.capitalize()} run {report.id} of {_plain(report.route)}, snapshot {report.snapshot}, "
        f"{report.seconds or 0:.1f} s: {composition(report.jobs)}.",
        *map(_plain, [report.own_reason, *report.notes]),
    ]
    if report.problems:
        rows = [
            f"| {_plain(job.label)} | {job.status} | {_plain(job.step)} | {_plain(job.reason)} |"
            for job in report.problems
        ]
        lines.append("\n".join(["| Record | Outcome | Step | Reason |", "|---|---|---|---|", *rows]))
    return "\n\n".join(filter(None, lines))


def _plain(text: str | None) -> str:
    """Keys and reasons come from other systems, and must not turn into links, images or markup."""
    return _PUNCTUATION.sub(lambda match: f"&#{ord(match[0])};", " ".join((text or "").split()))


async def report_runs(client: PrefectClient, deployment_id: UUID, views: Sequence[RunView]) -> UUID:
    """Shows runs that the service started itself as one run of their deployment."""
    first, reports = views[0], [view.report for view in views if view.report]
    name = f"{first.route} {first.type or 'run'}" + (f" ({len(views):,} runs)" if views[1:] else "")
    # With the key, a repeat after a lost answer finds the same flow run.
    run = await client.create_flow_run_from_deployment(
        deployment_id, name=name, state=Running(), idempotency_key=first.ticket, tags=["reported"]
    )
    state: Any = Failed(message=first.error)
    if reports:
        report = _as_one(reports)
        state = final_state(report)
        await client.create_artifact(
            ArtifactCreate(type="markdown", description="Summary", data=summary(report), flow_run_id=run.id)
        )
    await client.set_flow_run_state(run.id, state, force=True)
    return run.id


def _as_one(reports: Sequence[RunReport]) -> RunReport:
    first, *others = reports = sorted(reports, key=lambda report: report.id)
    if not others:
        return first
    supplied: dict[str, list[RunReport]] = {}
    for part in (part for report in reports for part in report.dispatched):
        supplied.setdefault(part.route, []).append(part)
    together = with_follow_ups(first, others)
    return replace(
        together,
        own_status=together.status,
        jobs=dict(sum((Counter(report.jobs) for report in reports), Counter())),
        seconds=sum(report.seconds or 0 for report in reports),
        reason=next((report.reason for report in reports if report.reason), None),
        notes=[
            f"These figures are of {len(reports):,} runs, up to run {reports[-1].id}.",
            *dict.fromkeys(note for report in reports for note in report.notes),
        ],
        problems=[job for report in reports for job in report.problems][:_PROBLEMS],
        dispatched=list(map(_as_one, supplied.values())),
    )
