"""Blocking calls that connect to a system."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from typing import TypeVar

from waybill.config.connections import RestConnection
from waybill.config.errors import ConfigError, RunAborted
from waybill.config.findings import suggestion
from waybill.config.project import Project
from waybill.config.secrets import SecretLookup, Secrets
from waybill.config.structure import Structure
from waybill.connectors.kinds import prepare_to_connect
from waybill.connectors.protocols import Connector
from waybill.state.folder import state_folder
from waybill.tasks.operating.active import checked_draft, checked_route
from waybill.tasks.operating.desk import Access
from waybill.tasks.operating.reports import RunReport
from waybill.tasks.operating.retention import apply_retention_if_due
from waybill.tasks.operating.switching import connection_holds
from waybill.tasks.planning.plan import erp_of
from waybill.tasks.running.connector_pool import ConnectorPool
from waybill.tasks.running.event_loop import run_blocking
from waybill.tasks.running.following import run_in_service
from waybill.tasks.running.observer import Observer
from waybill.tasks.running.request import RunRequest
from waybill.tasks.running.runtime import Runtime
from waybill.tasks.running.session import Session
from waybill.tasks.source.plan import SourcePlan

T = TypeVar("T")


def run_route(
    root: Path,
    route_id: str,
    request: RunRequest,
    observer: Observer,
    more_secrets: SecretLookup | None = None,
) -> RunReport:
    access = Access(root, observer.notice)
    if service := access.service():
        return run_blocking(run_in_service(access, service, route_id, request, observer))
    prepare_to_connect()
    with access.held(f"a run of {route_id}") as desk:
        report = with_pool(
            root, lambda pool: Runtime(desk, pool, more_secrets).run(route_id, request, observer)
        )
        if not request.dry:
            apply_retention_if_due(desk)
        return report


def read_source(
    project: Project,
    route_id: str,
    secrets: Secrets,
    work: Callable[[SourcePlan, Connector, Connector], Awaitable[T]],
    *,
    needs_dataset: bool = True,
) -> T:
    """For a look at a route's source, which needs no state. `work` gets the source, then the ERP."""
    route = checked_route(project, route_id)
    if needs_dataset and route.source.origin != "dataset":
        raise ConfigError(f'"{route_id}" is handed its records, so there is no data set to look at')

    async def look(pool: ConnectorPool) -> T:
        session = _looking(project, secrets, pool)
        erp = erp_of(project, route) if route.additional_data else None
        await session.connect(dict.fromkeys(filter(None, [route.source.connection, erp])))
        plan = await session.plan(route_id, route)
        source = session.connectors[route.source.connection]
        return await work(plan.source, source, session.connectors.get(plan.erp or "", source))

    return with_pool(project.root, look)


def fetch_structures(root: Path, name: str | None, secrets: Secrets) -> dict[str, Structure]:
    project = checked_draft(root)
    known = [
        name for name, one in project.settings.connections.items() if not isinstance(one, RestConnection)
    ]
    if name and name not in known:
        raise ConfigError(f'no connection "{name}" with a field structure; {suggestion(name, known)}')

    async def fetch(pool: ConnectorPool) -> dict[str, Structure]:
        session, structures = _looking(project, secrets, pool), {}
        await session.connect([name] if name else known)
        for connection in session.connectors:
            if not (structure := await session.fetch_structure(connection)):
                raise RunAborted(
                    f'"{connection}" gives no field structure; routes on it run if they name their key'
                )
            structures[connection] = structure
        return structures

    return with_pool(root, fetch)


def _looking(project: Project, secrets: Secrets, pool: ConnectorPool) -> Session:
    """A look must not offer a password again that was refused."""
    session = Session(project, secrets, pool)
    if (state_folder(project.root) / "project.duckdb").exists():
        session.known_holds = Access(project.root, lambda _: None).call(connection_holds)
    return session


def with_pool(root: Path, work: Callable[[ConnectorPool], Awaitable[T]]) -> T:
    async def pooled() -> T:
        async with aclosing(ConnectorPool(root)) as pool:
            return await work(pool)

    return run_blocking(pooled())
