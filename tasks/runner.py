"""Runs a route of the active snapshot. The commands, the Python API and the flows all come through here."""

from dataclasses import replace
from pathlib import Path

from waybill.config.secrets import SecretLookup, Secrets
from waybill.tasks.active import open_active
from waybill.tasks.execution import execute
from waybill.tasks.observer import Observer
from waybill.tasks.reports import RunReport, finished_run_report
from waybill.tasks.request import RunRequest
from waybill.tasks.session import OpenRoute, Session, in_session


def run_route(
    root: Path,
    route_id: str,
    request: RunRequest,
    observer: Observer,
    more_secrets: SecretLookup | None = None,
) -> RunReport:
    with open_active(root, f"a run of {route_id}", observer.notice) as active:
        route = active.route(route_id)
        if differs := active.draft_differs():
            observer.notice(f"The draft differs from snapshot {active.snapshot.id}, which this run uses.")

        async def run(session: Session) -> int:
            opened = OpenRoute(route_id, route, active.snapshot.id, active.store, session)
            return await execute(opened, request, observer)

        run_id = in_session(
            active.project, Secrets(root, more_secrets), [route.source.connection, route.target], run
        )
        return replace(
            finished_run_report(route_id, active.store.history(route_id), run_id), draft_differs=differs
        )
