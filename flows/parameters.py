"""A run's request as a flow run's parameters, and back."""

from dataclasses import replace
from datetime import date
from typing import Any, Literal

import msgspec

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.flows.rest import Json
from waybill.planning.request import RunRequest
from waybill.state.rows import RunType

_MOST_KEYS = 1000


class Parameters(msgspec.Struct, forbid_unknown_fields=True):
    run: Literal[RunType, "auto", "retry"] = "auto"  # a retry is of cases
    cleanup: bool = False
    force: bool = False
    maximum: int | None = None
    keys: tuple[str | int, ...] = ()
    record: str = ""  # as text, because Prefect would turn its decimals into floats
    repair: bool = False
    since: date | None = None
    until: date | None = None


def parameters_of(request: RunRequest) -> Json:
    """Without a record's content, which `erase` could not reach in Prefect."""
    given = {
        "run": "retry" if request.retry and request.type == "targeted" else request.type,
        "cleanup": request.cleanup,
        "force": request.force,
        "maximum": request.max,
        "keys": len(request.keys) <= _MOST_KEYS and list(request.keys),
        "repair": request.repair,
        "since": request.since and request.since.isoformat(),
        "until": request.until and request.until.isoformat(),
    }
    return {name: value for name, value in given.items() if value}


def request_from(parameters: Json, *, automatic: bool) -> RunRequest:
    try:
        filled = {name: value for name, value in parameters.items() if value not in (None, "")}
        given = msgspec.convert(msgspec.to_builtins(filled), Parameters, strict=False)
    except (msgspec.ValidationError, TypeError) as error:
        raise ConfigError(f"the run's parameters cannot be used: {error}") from None
    request = RunRequest(
        cleanup=given.cleanup,
        force=given.force,
        max=given.maximum,
        keys=tuple(map(str, given.keys)),
        record=_pasted(given.record),
        automatic=automatic,
        repair=given.repair,
        since=given.since,
        until=given.until,
    )
    if given.run == "cleanup":  # repeating an old release must not release the cleanup that waits now
        raise ConfigError("a cleanup is released in the console or with `waybill cleanup release`, not here")
    if given.run == "reconcile" or (given.run == "auto" and (given.repair or given.since or given.until)):
        return replace(request, type="reconcile")
    if given.keys or given.record:
        return replace(request, type="targeted", retry=given.run in ("retry", "event"))
    if given.run == "targeted" or given.run == "retry":
        raise ConfigError("Prefect does not hold the records of this run; send them again from the console")
    return replace(request, type=None if given.run == "auto" else given.run)


def _pasted(record: str) -> Any:
    try:
        return json_codec.decode(record) if record else None
    except ValueError as error:
        raise ConfigError(f"the record is not JSON: {error}") from None
