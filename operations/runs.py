"""Blocking calls that connect to a system."""

from collections.abc import Awaitable, Callable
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
from waybill.engine.active import checked_draft, checked_route
from waybill.engine.connections import Connections, ConnectorPool
from waybill.engine.event_loop import run_blocking
from waybill.engine.observer import Observer
from waybill.engine.reports import RunReport
from waybill.operations.access import Access, with_pool
from waybill.operations.following import run_in_service
from waybill.operations.retention import apply_retention_if_due
from waybill.operations.switching import connection_holds
from waybill.planning.request import RunRequest
from waybill.planning.route_plan import erp_of
from waybill.planning.source_plan import SourcePlan
from waybill.state.folder import state_folder

T = TypeVar("T")


def run_route(
    root: Path,
    route_id: str,
    request: RunRequest,
    observer: Observer,
    more_secrets: SecretLookup | None = None,
) -> RunReport:
    access = Access(root, observer.notice, more_secrets)
    if service := access.service():
        return run_blocking(run_in_service(access, service, route_id, request, observer))
    prepare_to_connect()
    with access.held(f"a run of {route_id}") as engine:
        report = with_pool(engine.pool, engine.run(route_id, request, observer))
        if not request.dry:
            apply_retention_if_due(engine)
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

    pool = ConnectorPool(project.root)

    async def look() -> T:
        connections = _looking(project, secrets, pool)
        erp = erp_of(project, route) if route.additional_data else None
        await connections.connect(dict.fromkeys(filter(None, [route.source.connection, erp])))
        plan = await connections.plan(route_id, route)
        source = connections.connectors[route.source.connection]
        return await work(plan.source, source, connections.connectors.get(plan.erp or "", source))

    return with_pool(pool, look())


def fetch_structures(root: Path, name: str | None, secrets: Secrets) -> dict[str, Structure]:
    project = checked_draft(root)
    known = [
        name for name, one in project.settings.connections.items() if not isinstance(one, RestConnection)
    ]
    if name and name not in known:
        raise ConfigError(f'no connection "{name}" with a field structure; {suggestion(name, known)}')

    pool = ConnectorPool(root)

    async def fetch() -> dict[str, Structure]:
        connections, structures = _looking(project, secrets, pool), {}
        await connections.connect([name] if name else known)
        for connection in connections.connectors:
            if not (structure := await connections.fetch_structure(connection)):
                raise RunAborted(
                    f'"{connection}" gives no field structure; routes on it run if they name their key'
                )
            structures[connection] = structure
        return structures

    return with_pool(pool, fetch())


def _looking(project: Project, secrets: Secrets, pool: ConnectorPool) -> Connections:
    """A look must not offer a password again that was refused."""
    connections = Connections(project, secrets, pool)
    if (state_folder(project.root) / "project.duckdb").exists():
        connections.known_holds = Access(project.root, lambda _: None).call(connection_holds)
    return connections
