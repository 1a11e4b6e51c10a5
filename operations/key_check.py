"""Checks a person's word in the target. A wrong "there" loses a record, and a wrong way back doubles it."""

import time
from contextlib import suppress
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError, RecordNotFound, RecordRejected
from waybill.connectors.protocols import Connector, Query
from waybill.delivery.apply import Decided, NotThere, There
from waybill.delivery.states import Transmission, other_holder
from waybill.engine.engine import Engine
from waybill.mapping import MappingFailed, Message
from waybill.planning.step_plan import StepPlan
from waybill.state.rows import AnswerRow, Exchange, RequestRow
from waybill.tasks.job import new_message
from waybill.tasks.map.requests import document_of
from waybill.tasks.write.sender import SHORTEST_SECRET_IN_DATA

_OURS = "it is our record"


async def check_decision(
    engine: Engine,
    route_id: str,
    row: Transmission,
    job_id: int,
    tried: RequestRow | None,
    event: Decided,
    anyway: bool,
) -> Exchange | None:
    """Returns the reading of a record that is there, if later steps need it. Its id is yet to be given."""
    taking_back = isinstance(event, NotThere) and row.decided == "there"
    key = event.target_key if isinstance(event, There) else row.target_key
    lacks_key = not row.target_key or row.state in ("missing", "vanished")
    if not (taking_back or (isinstance(event, There) and (key or lacks_key))):
        return None
    route, state = engine.active.route(route_id), engine.store.route(route_id)
    connections = engine.connections(engine.active)
    await connections.connect(route.connections)
    steps = [step for step in (await connections.plan(route_id, route)).steps if step.id == row.step]
    hint = f"; {steps[0].target.key_hint}" if steps and steps[0].target.key_hint else ""
    verdict, reading = None, None
    is_needed = bool(steps) and not taking_back and steps[0].has_fields_read
    if steps and key and (is_needed or not anyway):
        step, connector = steps[0], connections.connectors[route.target or ""]
        message = new_message(next((job.record for job in state.jobs([job_id])), None))
        request = tried.id if tried else row.attempted
        sent = document_of(state.exchanges([request]).get(request))
        path, record = await _read(connector, step, message, key)
        if isinstance(record, dict):
            verdict, at = _judge(step, message, key, sent, record), time.time()
            text = json_codec.encode((step.response_for(key) or {}) | record).decode()
            digest, body = (tried or row).hash, json_codec.encode(sent)
            asked = RequestRow(0, job_id, row.step, row.element, False, digest, key, "FIND", path, body, at)
            answer = AnswerRow(0, at, 200, connector.redact(text, shortest=SHORTEST_SECRET_IN_DATA))
            reading = Exchange(asked, answer) if is_needed else None
        else:
            verdict = record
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
    elif verdict and verdict is not _OURS and not anyway:
        raise ConfigError(f"{verdict}{hint}. If it is right, add --anyway")
    return reading


async def _read(
    connector: Connector, step: StepPlan, message: Message, key: str
) -> tuple[str, dict[str, Any] | str | None]:
    """The path, and the record or why there is none. None where the target cannot be asked for it."""
    address, update = step.target.address, step.update
    try:
        path = (
            address(key)
            if address
            else update and update.needs_key and not update.graphql and update.path(message, key)
        )
        record = await connector.fetch_one(Query(path), path) if path else None
    except (RecordRejected, MappingFailed) as error:
        is_proof = address or isinstance(error, RecordNotFound)
        return "", f'the target has no record "{key}" ({error})' if is_proof else None
    return path or "", record if isinstance(record, dict) else None


def _judge(step: StepPlan, message: Message, key: str, sent: Any, record: dict[str, Any]) -> str:
    """_OURS, or why the record under this key is not."""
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
