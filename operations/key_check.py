"""Checks a person's word in the target. A wrong "there" loses a record, and a wrong way back doubles it."""

from contextlib import suppress
from typing import Any

from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected
from waybill.connectors.protocols import Connector, Query
from waybill.delivery.apply import Decided, NotThere, There
from waybill.delivery.states import Transmission, other_holder
from waybill.engine.engine import Engine
from waybill.mapping import MappingFailed, Message
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import RequestRow
from waybill.tasks.job import new_message
from waybill.tasks.map.requests import document_of

_OURS = "it is our record"


async def check_decision(
    engine: Engine,
    route_id: str,
    row: Transmission,
    job_id: int,
    tried: RequestRow | None,
    event: Decided,
    anyway: bool,
) -> None:
    taking_back = isinstance(event, NotThere) and row.decided == "there"
    key = event.target_key if isinstance(event, There) else row.target_key
    lacks_key = not row.target_key or row.state in ("missing", "vanished")
    if not (taking_back or (isinstance(event, There) and (key or lacks_key))):
        return
    route, state = engine.active.route(route_id), engine.store.route(route_id)
    connections = engine.connections(engine.active)
    await connections.connect(route.connections)
    steps = [step for step in (await connections.plan(route_id, route)).steps if step.id == row.step]
    hint = f"; {steps[0].target.key_hint}" if steps and steps[0].target.key_hint else ""
    verdict = None
    if steps and key and not anyway:
        message = new_message(next((job.record for job in state.jobs([job_id])), None))
        request = tried.id if tried else row.attempted
        sent = document_of(state.exchanges([request]).get(request))
        verdict = await _look_at(connections.connectors[route.target or ""], steps[0], message, key, sent)
    if taking_back:
        built_on = any(
            (other.attempted or 0) > job_id
            for other in state.recall([row.record_key])[0]
            if other.step != row.step
        )
        if not anyway and (verdict is _OURS or (built_on and not verdict)):
            raise ConfigError(
                f"{row.record_key} was said to be there, and seems to be; to create it again, add --anyway"
            )
    elif steps and steps[0].key_in_answer and not key:
        raise ConfigError(f"give the key that {row.record_key} has in the target{hint}")
    elif (
        steps
        and key
        and steps[0].one_record_each
        and (holder := other_holder(state.holders(row.step, [key]).get(key, ()), row))
    ):
        raise ConfigError(f'"{key}" is already recorded for "{holder}"; check the key')
    elif verdict and verdict is not _OURS:
        raise ConfigError(f"{verdict}{hint}. If it is right, add --anyway")


async def _look_at(connector: Connector, step: StepPlan, message: Message, key: str, sent: Any) -> str | None:
    """_OURS, or why the record under this key is not. None where the target cannot be asked for it."""
    address, update = step.target.address, step.update
    try:
        path = (
            address(key)
            if address
            else update and update.needs_key and not update.graphql and update.path(message, key)
        )
        record = await connector.fetch_one(Query(path), path) if path else None
    except (RecordRejected, MappingFailed) as error:
        return (
            f'the target has no record "{key}" ({error})'
            if address or isinstance(error, RecordNotFound)
            else None
        )
    if not isinstance(record, dict):
        return None
    with suppress(MappingFailed):
        if step.finder and step.finder.would_find(step.finder.search(message, sent, key), record):
            return _OURS
    differing = [
        f'{name} "{record[name]}" where we sent "{value}"'
        for name, value in (sent.items() if isinstance(sent, dict) else ())
        if type(value) in (str, int) and _contradicts(record.get(name), value)
    ]
    return f'"{key}" seems to be another record: it has {", ".join(differing[:3])}' if differing else _OURS


def _contradicts(theirs: Any, ours: Any) -> bool:
    """A date comes back with a time, and a number with decimals."""
    return theirs not in (None, "", ours) and str(ours).strip() != str(theirs).partition("T00:00")[0]
