"""Ends the jobs of a run that was cut short. What it had on the wire is stored as such already."""

from dataclasses import replace

from waybill.delivery.apply import Interrupted
from waybill.delivery.decide import doubt_case
from waybill.delivery.states import Transmission
from waybill.state.changes import Changes, Commit
from waybill.state.route_state import RouteState
from waybill.state.rows import JOBS_PER_RUN, AnswerRow, JobStatus, OutcomeRow
from waybill.tasks.locks import now

PROCESS_ENDED = "the process ended before the run did"


def recover(state: RouteState, reason: str = PROCESS_ENDED) -> None:
    """While nothing works on the route, a run that is still "running" is dead."""
    for run in state.running_runs():
        end_jobs(state, run.id, "cancelled", reason)
        state.save_run(replace(run, status="failed", jobs=state.job_counts(run.id), reason=reason))


def end_jobs(state: RouteState, run_id: int, status: JobStatus, reason: str) -> None:
    changes, at, in_doubt = Changes(), now(), dict[str, Transmission]()
    for row in state.unsettled():
        if row.on_wire and row.attempted and row.attempted // JOBS_PER_RUN == run_id:
            changes.answers.append(AnswerRow(row.attempted, at.wall))
            if changes.apply(row, Interrupted(at)).in_doubt:
                in_doubt.setdefault(row.record_key, row)
    for job_id, key, event_type in state.jobs_without_outcome(run_id):
        outcome = OutcomeRow(job_id, key, event_type, status, at.wall, None, None, reason)
        if doubt := in_doubt.get(key):
            case = doubt_case(doubt)
            outcome = OutcomeRow(
                job_id, key, event_type, case.status, at.wall, None, doubt.step, f"{case.reason}: {reason}"
            )
        changes.leave_unfinished(outcome)
    state.commit(Commit(changes))
