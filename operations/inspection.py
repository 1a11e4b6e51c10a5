"""Looks at a source without sending anything: its field structure, a route's matches, its messages."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError, RecordNotFound, RunAborted, WaybillError
from waybill.config.findings import Finding, Place, errors_among, suggestion
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.secrets import Secrets
from waybill.config.structure import FieldInfo, Structure
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Connector, Query
from waybill.connectors.scans import complete_scan
from waybill.engine.connections import Connections, ConnectorPool
from waybill.mapping import MappingFailed, Message
from waybill.operations.access import Access
from waybill.operations.switching import connection_holds
from waybill.planning.by_key import read_by_key
from waybill.planning.route_plan import RoutePlan, erp_of
from waybill.planning.source_plan import SourcePlan
from waybill.planning.structures import known_structures
from waybill.planning.validation import check_route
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


class Record(NamedTuple):
    """A source record with its additional data."""

    key: str | None  # None where it has none
    message: Message
    in_filter: bool
    problems: list[str]  # for which a run would open a case
    notes: list[str]


class _Source(NamedTuple):
    plan: SourcePlan
    connector: Connector
    erp: Connector


def route_to_read(project: Project, route_id: str) -> Route:
    """Only its source must be right, so that one can look at the records before writing the steps."""
    findings: list[Finding] = []
    route, place = project.route(route_id, findings)
    errors = errors_among(findings)
    if route and not errors:
        check_route(project, route, place)
        errors = [one for one in errors_among(findings) if one.path.startswith(("source", "target"))]
    if route is None or errors:
        raise ConfigError(f'the route "{route_id}" has mistakes', sorted(errors))
    return route


@asynccontextmanager
async def _source(project: Project, route_id: str, route: Route, secrets: Secrets) -> AsyncIterator[_Source]:
    names = [route.source.connection, erp_of(project, route) if route.additional_data else None]
    source = route.source.model_copy(update={"sample": None})  # which may be about to be fetched
    route = route.model_copy(update={"source": source})
    bare = route.model_copy(update={"steps": [], "dispatch": None, "triggers": []})
    async with _connected(project, secrets, dict.fromkeys(filter(None, names))) as connections:
        plan = await connections.plan(route_id, bare)
        # The steps say which nested records to ask for, and how a file's columns are read.
        whole = RoutePlan(project, route, place := Place(""), known_structures(project))
        plan.source.scope.reads.trails |= whole.source.scope.reads.trails
        plan = plan if errors_among(place.findings) else whole
        connector = connections.connectors[route.source.connection]
        yield _Source(plan.source, connector, connections.connectors.get(plan.erp or "", connector))


def _require_dataset(route_id: str, route: Route) -> Route:
    if route.source.origin != "dataset":
        raise ConfigError(f'"{route_id}" is handed its records, so there is no data set to look at')
    return route


async def count_matches(project: Project, route_id: str, secrets: Secrets) -> int:
    """Counted as a run would, since the server alone would be wrong about case, nulls and links."""
    count, route = 0, _require_dataset(route_id, route_to_read(project, route_id))
    async with _source(project, route_id, route, secrets) as (plan, source, _):
        async for page in complete_scan(source, plan.query(for_filter_only=True)):
            count += sum(verdict is not False for verdict in await plan.filter.verdicts(source, page.records))
    return count


async def given_records(
    project: Project, route_id: str, secrets: Secrets, keys: Sequence[str], records: Sequence[Any] = ()
) -> list[Record]:
    """Those with these keys, and these themselves, whether or not they pass the filter."""
    route = route_to_read(project, route_id)
    if keys:
        _require_dataset(route_id, route)
    async with _source(project, route_id, route, secrets) as source:
        return await _completed(source, [*await _whole_records(source, keys), *records])


async def first_records(
    project: Project, route_id: str, secrets: Secrets, limit: int, *, filtered: bool
) -> list[Record]:
    """With all of their fields. A queue's messages are not acknowledged, so they stay on it."""
    route, found = route_to_read(project, route_id), list[Any]()
    async with _source(project, route_id, route, secrets) as source:
        plan, connector, _ = source
        query = plan.query(all_fields=True)
        query = query if filtered else replace(query, conditions=())
        if plan.queue:
            query = replace(query, key=plan.queue.message_id.fields, partial=plan.queue.acknowledges)
        async with aclosing(complete_scan(connector, query, unique=not plan.queue)) as pages:
            async for page in pages:
                verdicts = await plan.filter.verdicts(connector, page.records) if filtered else []
                outside = {index for index, verdict in enumerate(verdicts) if verdict is False}
                found += [one for index, one in enumerate(page.records) if index not in outside]
                if len(found) >= limit:
                    break
        return await _completed(source, found[:limit])


async def _completed(source: _Source, payloads: Sequence[Any]) -> list[Record]:
    plan, records = source.plan, []
    for payload, verdict in zip(
        payloads, await plan.filter.verdicts(source.connector, payloads), strict=True
    ):
        message, problems = new_message(payload), []
        try:
            key = plan.key.of(message)
        except MappingFailed as error:
            key = None
            problems.append(f"this record cannot be told from others: {error}")
        if isinstance(verdict, MappingFailed):
            problems.append(f"the filter cannot be evaluated: {verdict}")
        records.append(Record(key, message, verdict is not False, problems, []))
    for enrichment in plan.enrichments:
        outcomes = await enrichment.add_to(source.erp, [record.message for record in records])
        for record, outcome in zip(records, outcomes, strict=True):
            if isinstance(outcome, MappingFailed):
                record.problems.append(f"additional data {enrichment.name}: {outcome}")
            elif outcome:
                record.notes.append(str(outcome))
    return records


async def _whole_records(source: _Source, keys: Sequence[str]) -> list[Any]:
    """With all of their fields, also those that the route does not read yet."""
    plan, results = source.plan, dict[str, Any]()
    async for found in read_by_key(plan, source.connector, plan.query(all_fields=True), keys):
        results |= found
    for key in keys:
        if isinstance(record := results[key], Exception):
            what = "there is no record" if isinstance(record, RecordNotFound) else "cannot read the record"
            where = f"{plan.endpoint}, whose key is {' and '.join(plan.key.fields)}"
            raise RunAborted(f'{what} "{key}" in {where}: {record}')
    return [results[key] for key in keys]


async def target_record(project: Project, route_id: str, secrets: Secrets, step_id: str, key: str) -> Any:
    """What the target holds at the address where the step would update the record with this key."""
    route = route_to_read(project, route_id)
    steps = RoutePlan(project, route, Place(""), known_structures(project)).steps
    update = next(step.update for step in steps if step.id == step_id)
    if not (update and update.needs_key and route.target):
        raise ConfigError(f'the step "{step_id}" has no address for one record; paste one with --record FILE')
    async with _connected(project, secrets, [route.target]) as connections:
        try:
            path = update.path(new_message({}), key)
            return await connections.connectors[route.target].fetch_one(Query(path), path)
        except (MappingFailed, WaybillError) as error:
            raise RunAborted(f'cannot read the record "{key}" from "{route.target}": {error}') from None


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
        elif field.kind == "object" and depth:
            inner = structure.types[field.type_name].fields
            entry["fields"] = {name: described(one, depth - 1) for name, one in inner.items()}
        return entry

    return {
        "key": record_type.key,
        "fetch_one": kind_of(connection).fetch_path(name, record_type),
        "fields": {name: described(field, 3) for name, field in record_type.fields.items()},
        "links": {name: msgspec.structs.asdict(link) for name, link in record_type.links.items()},
    }
