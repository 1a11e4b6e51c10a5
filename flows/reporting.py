"""Shows runs that the service started itself, once they are over, as a run of their deployment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.states import Failed, Running

from waybill.engine.live import RunView
from waybill.engine.reports import RunReport, with_follow_ups
from waybill.flows.artifacts import summary
from waybill.flows.outcome import final_state

_PROBLEMS = 100


async def report_runs(client: PrefectClient, deployment_id: UUID, views: Sequence[RunView]) -> UUID:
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
