"""Prefect's REST API, as plain data. The service uses it through the agent, and so never imports Prefect."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Protocol

from waybill.config.errors import WaybillError

Json = dict[str, Any]

PAGE = 200  # the most that the API returns at once


class PrefectTrouble(WaybillError):
    """It may pass, so the call is worth repeating."""


class Refused(PrefectTrouble):
    """Prefect has answered, and will not take this request."""


class Gone(Refused):
    pass


class Api(Protocol):
    async def __call__(self, method: str, path: str, body: Any = None, /) -> Any: ...


async def read_all(api: Api, path: str, query: Json) -> list[Json]:
    found: list[Json] = []
    while True:
        found += (page := await api("POST", path, query | {"offset": len(found), "limit": PAGE}))
        if len(page) < PAGE:
            return found


async def set_state(api: Api, flow_run_id: str, state: Json, *, force: bool = False) -> bool:
    """Whether Prefect's rules have let it happen."""
    answer = await api("POST", f"/flow_runs/{flow_run_id}/set_state", {"state": state, "force": force})
    return bool(answer["status"] == "ACCEPT")


def state(kind: str, message: str | None = None, name: str | None = None) -> Json:
    return {"type": kind, "name": name or kind.capitalize(), "message": message}


def among(values: Iterable[object]) -> Json:
    return {"any_": list(values)}


def in_states(*kinds: str) -> Json:
    return {"state": {"type": among(kinds)}}


def as_text(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def as_moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
