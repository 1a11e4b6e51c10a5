"""Checks in the target what a person says is there. With a wrong key, it would never be sent."""

from contextlib import suppress
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected
from waybill.connectors.protocols import Query
from waybill.delivery.states import Transmission
from waybill.engine.engine import Engine
from waybill.engine.route import OpenRoute
from waybill.mapping import MappingFailed, Message
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import OutcomeRow, RequestRow
from waybill.tasks.job import new_message


async def check_key(
    engine: Engine,
    route_id: str,
    row: Transmission,
    case: OutcomeRow,
    tried: RequestRow | None,
    key: str | None,
    *,
    anyway: bool,
) -> None:
    if not key and row.target_key and row.state != "missing":
        return
    route, state = (
        OpenRoute(route_id, engine.active, engine.connections(engine.active)),
        engine.store.route(route_id),
    )
    step = next((step for step in (await route.plan()).steps if step.id == row.step), None)
    if step and step.key_in_answer and not key:
        raise ConfigError(
            f"give the key that {row.record_key} has in the target; for a document, its DocEntry"
        )
    if not (step and key):
        return
    if step.one_record_each and (holder := state.other_holder(row, key)):
        raise ConfigError(f'"{key}" is already recorded for "{holder}"; check the key')
    message = new_message(next((json_codec.decode(job.source) for job in state.jobs([case.job_id])), None))
    request = next((one.request for one in state.exchanges([row.attempted or 0]) if row.in_doubt), tried)
    sent = json_codec.decode_or_none(request.body) if request else None
    if not anyway and (problem := await _problem(route, step, message, key, sent)):
        raise ConfigError(
            f"{problem}. A document's key is its DocEntry, not its DocNum. If it is right, add --anyway"
        )


async def _problem(route: OpenRoute, step: StepPlan, message: Message, key: str, sent: Any) -> str | None:
    """None also where the target cannot be asked for one record."""
    connector, update = route.connections.connectors[route.route.target or ""], step.update
    try:
        path = (
            step.target.address(key)
            if step.target.address
            else update and update.needs_key and update.path(message, key)
        )
        record = await connector.fetch_one(Query(path), path) if path else None
    except (RecordRejected, MappingFailed) as error:
        is_refused = isinstance(error, RecordNotFound) or step.target.address is not None
        return f'the target has no record "{key}" ({error})' if is_refused else None
    if not (isinstance(record, dict) and isinstance(sent, dict)):
        return None
    with suppress(MappingFailed):
        if step.finder and step.finder.would_find(step.finder.search(message, sent, key), record):
            return None
    differing = [
        f'{name} "{record[name]}" where we sent "{value}"'
        for name, value in sent.items()
        if type(value) in (str, int)
        and record.get(name) not in (None, "")
        and not _agrees(value, record[name])
    ]
    return f'"{key}" seems to be another record: it has {", ".join(differing[:3])}' if differing else None


def _agrees(ours: Any, theirs: Any) -> bool:
    """A date comes back with a time, and a number with decimals."""
    return bool(ours == theirs or str(ours).strip() in (str(theirs), str(theirs).partition("T00:00")[0]))
