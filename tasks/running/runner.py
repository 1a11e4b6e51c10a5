"""Calls that connect to a system. The commands, the Python API and the flows all come through here."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from waybill.config.connections import ServiceLayerConnection
from waybill.config.errors import ConfigError, RunAborted
from waybill.config.findings import suggestion
from waybill.config.project import Project
from waybill.config.secrets import SecretLookup, Secrets
from waybill.config.structure import Structure
from waybill.connectors.protocols import Connector
from waybill.tasks.operating.active import checked_draft, checked_route, open_active
from waybill.tasks.operating.reports import RunReport
from waybill.tasks.running.execution import execute
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.request import RunRequest
from waybill.tasks.running.session import OpenRoute, Session, in_session
from waybill.tasks.source.plan import SourcePlan

T = TypeVar("T")


def run_route(
    root: Path,
    route_id: str,
    request: RunRequest,
    observer: Observer,
    more_secrets: SecretLookup | None = None,
) -> RunReport:
    with open_active(root, f"a run of {route_id}", observer.notice, draft=request.draft) as active:
        route = active.route(route_id)
        request = request.checked(route, active.project.settings.connections[route.source.connection])
        if differs := not request.draft and active.draft_differs():
            observer.notice(f"The draft differs from snapshot {active.snapshot.id}, which this run uses.")

        async def run(session: Session) -> RunReport:
            session = replace(session, keeps_structures=not request.dry)
            return await execute(
                OpenRoute(route_id, route, active.snapshot.id, active.store, session), request, observer
            )

        report = in_session(
            active.project, Secrets(root, more_secrets), [route.source.connection, route.target], run
        )
        return replace(report, draft_differs=differs)


def read_source(
    project: Project, route_id: str, secrets: Secrets, work: Callable[[SourcePlan, Connector], Awaitable[T]]
) -> T:
    """For a look at a route's source, which needs neither the state nor the target."""
    route = checked_route(project, route_id)

    async def look(session: Session) -> T:
        return await work(
            (await session.plan(route_id, route)).source, session.connectors[route.source.connection]
        )

    return in_session(project, secrets, [route.source.connection], look)


def fetch_structures(root: Path, name: str | None, secrets: Secrets) -> dict[str, Structure]:
    project = checked_draft(root)
    known = [
        name for name, one in project.settings.connections.items() if isinstance(one, ServiceLayerConnection)
    ]
    if name and name not in known:
        raise ConfigError(f'no connection "{name}" with a field structure; {suggestion(name, known)}')

    async def fetch(session: Session) -> dict[str, Structure]:
        structures = {}
        for connection in session.connectors:
            if not (structure := await session.fetch_structure(connection)):
                raise RunAborted(
                    f'"{connection}" gives no $metadata; routes on it run if they name their key'
                )
            structures[connection] = structure
        return structures

    return in_session(project, secrets, [name] if name else known, fetch)
