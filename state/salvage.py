"""What a restore takes over from the state that it replaces, as far as that can be read."""

from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

import duckdb

from waybill.config.errors import WaybillError
from waybill.state.database import DuckDB
from waybill.state.rows import CASE_STATUSES, job_label
from waybill.state.store import Store

_DAMAGE = (WaybillError, duckdb.Error)


def salvage(folder: Path, new: Store, routes: Collection[str], backup_at: float) -> None:
    """Messages, which no source would deliver again; and what people have shut since the backup."""
    waiting: list[tuple[str, dict[str, str]]] = []
    tokens, holds = None, {}
    with (
        suppress(*_DAMAGE),
        closing(DuckDB(folder / "scratch")) as instance,
        closing(Store(folder, instance)) as old,
    ):
        if old.snapshot_count() and old.snapshot(1) == new.snapshot(1):  # and not a fresh start
            tokens, holds = old.tokens.digests(), old.switches.holds()
        for route_id in routes:
            with suppress(*_DAMAGE):
                inbox = old.route(route_id, create=False).inbox
                if inbox.was_ever_used():  # other routes read their records again
                    waiting.append((route_id, _cases_since(old, route_id, backup_at)))
                waiting.append((route_id, {one.id: one.body for one in inbox.waiting(0, inbox.count())}))
            with suppress(*_DAMAGE):
                waiting.append((route_id, old.events.messages(route_id)))
    for route_id, bodies in waiting:
        new.route(route_id).inbox.receive(bodies)
    if tokens is not None:
        new.tokens.keep_only(tokens)
    for name, hold in holds.items():
        new.switches.hold(name, hold)


def _cases_since(old: Store, route_id: str, backup_at: float) -> dict[str, str]:
    """Their messages have left the inbox, so each goes back as one."""
    state = old.route(route_id, create=False)
    cases = [
        row.job_id for row in state.unfinished() if row.status in CASE_STATUSES and row.since > backup_at
    ]
    return {
        f"(case {job_label(job.id)} of {job.started_at})": job.source.decode() for job in state.jobs(cases)
    }
