"""Tries each connection of the draft: one login, a page of what its routes read, and its tables' ids."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from waybill.config.connections import Connection
from waybill.config.errors import ConfigError, LoginRefused, WaybillError
from waybill.config.findings import Place, suggestion
from waybill.config.project import Project
from waybill.config.route import Step
from waybill.config.secrets import Secrets
from waybill.config.structure import Structure
from waybill.config.systems import system_of, without_secret_segments
from waybill.connectors.diagnosis import got_no_answer, proxy_page
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Connector, Problem, Query
from waybill.engine.active import checked_draft, checked_route
from waybill.engine.event_loop import run_blocking
from waybill.operations.access import Access
from waybill.operations.activation import active_content
from waybill.operations.switching import connection_holds, switch
from waybill.operations.table_check import Compared, compare_tables, wrong_rates
from waybill.planning.narrowing import comparisons, own_name
from waybill.planning.route_plan import RoutePlan
from waybill.planning.step_plan import StepPlan
from waybill.state.folder import cache_structure, state_folder

_NO_LIST = (400, 403, 404, 405, 422)
_PAGE_SIZE = 20


@dataclass
class Check:
    connection: str
    problems: list[Problem] = field(default_factory=list)
    found: list[str] = field(default_factory=list)


class _Reading(NamedTuple):
    route: str
    query: Query
    needed: bool = True  # an API need not list what it lets us write


def check_connections(access: Access, only: str | None, secrets: Secrets) -> list[Check]:
    project = checked_draft(access.root)
    names = list(project.settings.connections)
    if only is not None and only not in names:
        raise ConfigError(f'no connection "{only}"; {suggestion(only, names)}')
    for route_id in project.route_files:
        checked_route(project, route_id)

    async def check_all() -> list[tuple[Check, Compared]]:
        chosen = [only] if only else names
        return await asyncio.gather(*(_check(project, name, secrets) for name in chosen))

    results = run_blocking(check_all())
    checks = [check for check, _ in results]
    if (state_folder(access.root) / "project.duckdb").exists():
        for check in checks:
            _review_hold(access, project, secrets, check)  # which a wrong table has no bearing on
    tax_rates = {cell: rate for _, tables in results for cell, rate in tables.tax_rates.items()}
    for check, tables in results:
        check.found += tables.notes
        check.problems += [*tables.problems, *wrong_rates(project, tables, tax_rates)]
    return checks


async def _check(project: Project, name: str, secrets: Secrets) -> tuple[Check, Compared]:
    check, tables = Check(name), Compared()
    try:
        resolved = await asyncio.to_thread(secrets.resolve, name, project.settings.connections[name])
    except ConfigError as error:
        return Check(name, [_as_told("missing_secret", error)]), tables
    size = getattr(resolved, "page_size", None)
    # No retry, so that there is one login, and the first failure is the one that is told.
    sparing = {"retries": 0} | ({"page_size": min(size, _PAGE_SIZE)} if size else {})
    kind = kind_of(resolved)
    try:
        connector = kind.open(name, resolved.model_copy(update=sparing), project.root)
    except ConfigError as error:
        return Check(name, [_as_told("wrong_setting", error)]), tables
    async with aclosing(connector):
        try:
            structure = await connector.structure()
            if structure:
                cache_structure(project.root, system_of(name, resolved, secrets), structure)
            if kind.structure_from:
                _describe(check, resolved, secrets, structure)
            if structure:
                await _try_reading(check, connector, list(_readings(project, name, structure)))
                tables = await compare_tables(project, name, structure, connector)
            elif not kind.structure_from:  # it has no login that would prove it is there
                readings = list(_readings(project, name, None)) or [_any_answer("", "")]
                await _try_reading(check, connector, readings)
        except WaybillError as error:
            check.problems.append(await kind.diagnose(name, resolved, project.root, error) or _refusal(error))
    return check, tables


def _describe(check: Check, connection: Connection, secrets: Secrets, structure: Structure | None) -> None:
    company = kind_of(connection).company(secrets.options_of(check.connection, connection))
    company = f" (company {company})" if company else ""
    check.found.append(f"logged in to {without_secret_segments(connection.url.rstrip('/'))}{company}")
    if not structure:
        source = kind_of(connection).structure_from
        message = "it gives no field structure, so field names go unchecked and each route must name its key"
        check.problems.append(Problem("no_field_structure", message, f"see that {source} can be fetched"))
        return
    check.found.append(f"{len(structure.sets)} entity sets, whose fields `waybill validate` now knows")
    if structure.separators:
        check.found.append('decimal separator "{}", thousands separator "{}"'.format(*structure.separators))


async def _try_reading(check: Check, connector: Connector, readings: list[_Reading]) -> None:
    readable: dict[str, bool] = {}
    for route, query, needed in readings:
        name = query.endpoint.partition("?")[0] or "the url itself"
        if readable.get(name) is False:
            continue
        try:
            await anext(aiter(connector.scan(query)), None)
            readable[name] = True
        except WaybillError as error:
            status = error.answer[0] if error.answer else None
            if isinstance(error, LoginRefused) or (status is None and got_no_answer(error)):
                raise
            readable[name] = False
            if needed or (status and status not in _NO_LIST):
                if (problem := _unreadable(name, route, error)) not in check.problems:
                    check.problems.append(problem)
            else:
                check.found.append(f"it answers, but gives no list for {name}; only a run can prove the path")
    if names := [name for name, works in readable.items() if works]:
        check.found.append(f"can read {', '.join(sorted(names))}")


def _readings(project: Project, name: str, structure: Structure | None) -> Iterator[_Reading]:
    for route_id in project.route_files:
        route = checked_route(project, route_id)
        plan = RoutePlan(project, route, Place(""), {name: structure})
        if route.source.connection == name and route.source.endpoint:
            yield _Reading(route_id, replace(plan.source.query(), conditions=(), partial=True))
        for data in route.additional_data if plan.erp == name else ():
            if "{{" not in data.object:  # only a record has the values for a saved query's parameters
                yield _Reading(route_id, _list_of(data.object, structure))
        for step, compiled in zip(route.steps, plan.steps, strict=True) if route.target == name else ():
            yield from _read_by(route_id, step, compiled, structure)


def _read_by(
    route_id: str, step: Step, compiled: StepPlan, structure: Structure | None
) -> Iterator[_Reading]:
    if entity := compiled.target.entity:
        compared = {tuple(own_name(test.field).split(".")) for test in comparisons(step.find)}
        trails = compiled.scope.reads.below("Steps", step.id) | compared
        yield _Reading(route_id, replace(_list_of(entity, structure), trails=trails))
    elif not structure and "{{" not in (collection := step.path.lstrip("/").removesuffix("/{{key}}")):
        yield _any_answer(route_id, collection)


def _any_answer(route_id: str, path: str) -> _Reading:
    return _Reading(route_id, Query(path, records=lambda _: [], partial=True), needed=False)


def _list_of(entity: str, structure: Structure | None) -> Query:
    record_type = structure.record_type(entity) if structure else None
    return Query(entity, record_type=record_type, partial=True)


def _unreadable(name: str, route: str, error: WaybillError) -> Problem:
    status, body = error.answer or (0, "")
    reader = f'the route "{route}"' if route else "Waybill"
    message = f"{reader} cannot read {name} ({error})"
    if status == 404:
        return Problem("wrong_path", message, "check the connection's url, and the name in the route")
    if body.lstrip().startswith("<"):
        return proxy_page(str(error)[:120])
    if status == 403:
        return Problem("no_permission", message, "give the user or the integration the right to read it")
    return Problem("unreadable", message, "check the route with `waybill validate`, then the system's log")


def _refusal(error: WaybillError) -> Problem:
    if isinstance(error, LoginRefused):
        fix = "correct it before you check again: repeated failures can lock the user out"
        return Problem("login_refused", str(error), fix)
    return Problem("failing", f"the system fails: {error}", "try again in a minute, then look into its log")


def _as_told(code: str, error: ConfigError) -> Problem:
    message, _, fix = str(error).partition("; ")
    return Problem(code, message, fix or "correct it in waybill.yaml")


def _review_hold(access: Access, draft: Project, secrets: Secrets, check: Check) -> None:
    name = check.connection
    if check.problems or not (hold := access.call(connection_holds).get(name)):
        return
    if hold.kind == "paused":
        check.found.append(f"it stays paused until: waybill resume connection:{name}")
    elif _is_active(access, draft, secrets, name):
        access.call(switch, f"connection:{name}", True)
        check.found.append("it was blocked after a refused login; the block is lifted")
    else:
        check.found.append("it stays blocked, because runs use other settings until: waybill activate")


def _is_active(access: Access, draft: Project, secrets: Secrets, name: str) -> bool:
    content = access.call(active_content)
    active = Project.from_content(draft.root, content).settings.connections.get(name) if content else None
    try:
        checked = secrets.resolve(name, draft.settings.connections[name])
        return active is not None and secrets.resolve(name, active) == checked
    except ConfigError:
        return False
