"""The REST API through Prefect's own client, which knows the server's address and how to log in."""

from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.exceptions import PrefectHTTPStatusError

from waybill.flows.rest import Gone, PrefectTrouble, Refused

_REFUSALS = (400, 409, 413, 422)


async def request(client: PrefectClient, method: Any, path: Any, body: Any = None) -> Any:
    try:
        answer = await client.request(method, path, json=body)
        return answer.json() if answer.content else None
    except PrefectHTTPStatusError as error:
        status = error.response.status_code
        kind = Gone if status == 404 else Refused if status in _REFUSALS else PrefectTrouble
        raise kind(f"HTTP {status} {error.response.text[:300]}".strip()) from None
    except Exception as error:
        raise trouble_of(error) from None


def trouble_of(error: Exception) -> PrefectTrouble:
    if isinstance(error, PrefectTrouble):
        return error
    return PrefectTrouble(f"{type(error).__name__}: {str(error).partition(chr(10))[0]}".removesuffix(": "))
