"""What a new or changed step means for the records that were sent before."""

from collections.abc import Collection, Mapping

from waybill.config.connections import HttpConnection
from waybill.config.project import Project
from waybill.config.route import Route, Step
from waybill.config.secrets import is_secret_header
from waybill.delivery.apply import Superseded, Waived
from waybill.delivery.states import Transmission
from waybill.planning.narrowing import comparison
from waybill.planning.route_plan import RoutePlan
from waybill.state.changes import Changes, Commit
from waybill.state.route_state import RouteState
from waybill.tasks.job import CREATE, DELETE


def new_creating_steps(plan: RoutePlan, before: Route | None, known: Collection[str]) -> list[str]:
    """Those that would create something for every record that was sent before."""
    old = {*known, *(step.id for step in before.steps)} if before else known
    spared = [comparison("EventType", "equals", one) for one in (CREATE, DELETE)]  # such a record is neither
    return [
        step.id
        for step, compiled in zip(plan.route.steps, plan.steps, strict=True)
        if known and not (step.id in old or compiled.reads or compiled.update)
        if not any(condition in spared for condition in step.when)
    ]


def with_other_headers(
    plan: RoutePlan, draft: Project, before: Route, active: Project, renamed: Mapping[str, str]
) -> list[str] | None:
    """By their old ids, where it is safe to send again. A header can give a document another meaning.

    It can also change what is read, so the answer is None only if the records need not be read again.
    """
    now = {
        step.id: _headers(draft, plan.route.target, step)
        for step, compiled in zip(plan.route.steps, plan.steps, strict=True)
        if compiled.update and compiled.update.repeatable and not compiled.reads
    }
    earlier = {step.id: _headers(active, before.target, step) for step in before.steps}
    due = [old for old, sent in earlier.items() if now.get(renamed.get(old, old), sent) != sent]
    ends = (before.source.connection, plan.route.source.connection), (before.target, plan.route.target)
    return due if due or any(_headers(active, old) != _headers(draft, new) for old, new in ends) else None


def _headers(project: Project, name: str | None, step: Step | None = None) -> dict[str, str]:
    """As they are written, so no variable is read. A connection's secret only says who is asking."""
    connection = project.settings.connections.get(name or "")
    shared = connection.headers if isinstance(connection, HttpConnection) else {}
    headers = {header.lower(): text for header, text in shared.items() if not is_secret_header(header)}
    return headers | {header.lower(): text for header, text in (step.headers if step else {}).items()}


def make_due(state: RouteState, step_ids: Collection[str]) -> None:
    """The next run reads every record, and sends it again at these steps."""
    state.drop_position_unless("")
    for keys in state.record_keys() if step_ids else ():
        changes = Changes()
        for row in state.recall(keys)[0]:
            if row.step in step_ids:
                changes.apply(row, Superseded())
        state.commit(Commit(changes))


def backfill_question(name: str) -> str:
    return (
        f'The step "{name}" is new and can only create. Does it apply to the records that were sent before?\n'
        f"  Yes, create it for each:  waybill activate --backfill {name}\n"
        f"  No, only for new ones:    waybill activate --no-backfill {name}"
    )


def waive(state: RouteState, main_step: str, step_id: str) -> None:
    for keys in state.record_keys():
        changes, (rows, unfinished) = Changes(), state.recall(keys)
        under_way = {row.record_key for row in unfinished}
        # One that is through may have passed the main step by, because of its `if`.
        sent = (row for row in rows if row.step == main_step or row.record_key not in under_way)
        for key in {row.record_key for row in sent if row.confirmed_job}:
            changes.apply(Transmission(key, step_id, ""), Waived(None))
        state.commit(Commit(changes))
