"""Looks at a source without sending anything: its field structure, a route's matches, one message."""

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import msgspec

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError, RecordNotFound, RunAborted
from waybill.config.findings import suggestion
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.config.structure import FieldInfo, Structure
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Connector
from waybill.connectors.scans import complete_scan
from waybill.engine.active import checked_route
from waybill.engine.connections import Connections, ConnectorPool
from waybill.mapping import MappingFailed, Message
from waybill.operations.access import Access
from waybill.operations.switching import connection_holds
from waybill.planning.by_key import read_by_key
from waybill.planning.route_plan import erp_of
from waybill.planning.source_plan import SourcePlan
from waybill.state.folder import state_folder
from waybill.tasks.job import new_message


@asynccontextmanager
async def _connected(project: Project, secrets: Secrets, names: Iterable[str]) -> AsyncIterator[Connections]:
    async with aclosing(ConnectorPool(project.root)) as pool:
        connections = Connections(project, secrets, pool)
        # A look must not offer a password again that was refused.
        if (state_folder(project.root) / "project.duckdb").exists():
            connections.known_holds = Access(project.root, lambda _: None).call(connection_holds)
        await connections.connect(names)
        yield connections


@asynccontextmanager
async def _source(
    project: Project, route_id: str, secrets: Secrets, *, needs_dataset: bool = True
) -> AsyncIterator[tuple[SourcePlan, Connector, Connector]]:
    """The plan, the source and the ERP."""
    route = checked_route(project, route_id)
    if needs_dataset and route.source.origin != "dataset":
        raise ConfigError(f'"{route_id}" is handed its records, so there is no data set to look at')
    names = [route.source.connection, erp_of(project, route) if route.additional_data else None]
    async with _connected(project, secrets, dict.fromkeys(filter(None, names))) as connections:
        plan = await connections.plan(route_id, route)
        source = connections.connectors[route.source.connection]
        yield plan.source, source, connections.connectors.get(plan.erp or "", source)


async def count_matches(project: Project, route_id: str, secrets: Secrets) -> int:
    """Counted as a run would, since the server alone would be wrong about case, nulls and links."""
    count = 0
    async with _source(project, route_id, secrets) as (plan, source, _):
        async for page in complete_scan(source, plan.query(for_filter_only=True)):
            count += sum(verdict is not False for verdict in await plan.filter.verdicts(source, page.records))
    return count


async def preview(
    project: Project, route_id: str, secrets: Secrets, key: str | None, record: Any
) -> tuple[Message, list[str]]:
    """The message for the record with this key, or else for the given one, and notes on it."""
    async with _source(project, route_id, secrets, needs_dataset=key is not None) as (plan, source, erp):
        record = record if key is None else await _whole_record(plan, source, key)
        message, notes = new_message(record), []
        (verdict,) = await plan.filter.verdicts(source, [record])
        if verdict is not True:
            notes.append(
                f"the filter cannot be evaluated: {verdict}" if verdict else "it lies outside the data filter"
            )
        for enrichment in plan.enrichments:
            (outcome,) = await enrichment.add_to(erp, [message])
            if outcome:
                failed = isinstance(outcome, MappingFailed)
                notes.append(f"additional data {enrichment.name}: {outcome}" if failed else str(outcome))
    return message, notes


async def _whole_record(plan: SourcePlan, source: Connector, key: str) -> Any:
    """With all of its fields, also those that the route does not read yet."""
    results: dict[str, Any] = {}
    async for found in read_by_key(plan, source, plan.query(all_fields=True), [key]):
        results |= found
    if isinstance(record := results[key], Exception):
        what = "there is no record" if isinstance(record, RecordNotFound) else "cannot read the record"
        raise RunAborted(f'{what} "{key}" in {plan.endpoint}: {record}')
    return record


async def fetch_structures(project: Project, name: str | None, secrets: Secrets) -> dict[str, Structure]:
    known = [name for name, one in project.settings.connections.items() if kind_of(one).structure_from]
    if name and name not in known:
        raise ConfigError(f'no connection "{name}" with a field structure; {suggestion(name, known)}')
    structures = {}
    async with _connected(project, secrets, [name] if name else known) as connections:
        for connection in connections.connectors:
            if not (structure := await connections.fetch_structure(connection)):
                raise RunAborted(
                    f'"{connection}" gives no field structure; routes on it run if they name their key'
                )
            structures[connection] = structure
    return structures


def describe_set(connection: Connection, structure: Structure, name: str) -> dict[str, Any]:
    record_type = structure.types[structure.sets[name]]

    def described(field: FieldInfo, depth: int) -> dict[str, Any]:
        entry: dict[str, Any] = {"type": field.kind, "list": field.is_list}
        if field.kind == "enum":
            entry["values"] = structure.enums[field.type_name]
        elif field.kind == "object" and depth < 3:
            inner = structure.types[field.type_name].fields
            entry["fields"] = {name: described(one, depth + 1) for name, one in inner.items()}
        return entry

    return {
        "key": record_type.key,
        "fetch_one": kind_of(connection).fetch_path(name, record_type),
        "fields": {name: described(field, 0) for name, field in record_type.fields.items()},
        "links": {name: msgspec.structs.asdict(link) for name, link in record_type.links.items()},
    }
