"""Carries one request on aiohttp, once, and tells one that was never sent from one whose answer was lost.

httpx's own pool slows down with every open connection, and its ready-made aiohttp transport reports
all network faults alike.
"""

import asyncio
import re
import ssl
from collections.abc import Mapping

import aiohttp
import httpx
from yarl import URL

from waybill.config.errors import RecordRejected, RunAborted, TryLater
from waybill.connectors.page_size import TooMuch
from waybill.connectors.protocols import Answer

MAX_ANSWER_BYTES = 256 * 1024 * 1024
_KEEP_ALIVE_SECONDS = 4  # Apache hangs up after 5
_ENCODED = re.compile(r"[\w%/?&=:@!$'()*+,;.~\[\]-]+", re.ASCII)


class Transport:
    def __init__(
        self, name: str, base: str, headers: Mapping[str, str], timeout: float, trust: ssl.SSLContext | None
    ) -> None:
        self._name, self._base, self._timeout = name, base, timeout
        self._origin = _parsed(base).origin()
        self._origin_length = base.index("/", base.index("//") + 2)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=trust or True),
            headers=headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            # Connecting gives up first, so that its time-out is not mistaken for a lost answer.
            timeout=aiohttp.ClientTimeout(total=None, connect=min(timeout / 2, 15)),
            middlewares=[_without_resending],
        )

    async def exchange(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], most_bytes: int | None = None
    ) -> Answer:
        """Whatever its status."""
        address = self._address(url)
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.request(
                    method,
                    address,
                    headers=headers,
                    data=aiohttp.BytesPayload(body) if body else None,
                    allow_redirects=False,
                ) as answer,
            ):
                return Answer(
                    answer.status,
                    answer.raw_headers,
                    await _read(answer.content, most_bytes or MAX_ANSWER_BYTES),
                )
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it cannot be verified")
            raise RunAborted(
                f'the certificate of "{self._name}" is not trusted ({reason}); '
                "if it is self-signed, name its file as the connection's ca_file"
            ) from None
        except aiohttp.ClientConnectorError as error:
            raise _never_sent(f"cannot connect to {error.host}:{error.port}") from None
        except aiohttp.ConnectionTimeoutError:
            raise _never_sent(f"{address.host} does not take the connection") from None
        except TimeoutError:
            raise TooMuch(f"no answer within {self._timeout:g} s", timed_out=True) from None
        except aiohttp.ClientError as error:
            raise _broken(error) from None

    async def aclose(self) -> None:
        await self._session.close()

    def _address(self, url: str) -> URL:
        """Parsing each record's URL in full would cost a tenth of a run."""
        if not (url.startswith(self._base) and _ENCODED.fullmatch(url)):
            return _parsed(url)
        path, _, query = url[self._origin_length :].partition("?")
        scheme, authority = self._origin.scheme, self._origin.raw_authority
        return URL.build(scheme=scheme, authority=authority, path=path, query_string=query, encoded=True)


def _parsed(url: str) -> URL:
    try:
        return URL(str(httpx.URL(url)), encoded=True)
    except httpx.InvalidURL as error:
        raise RecordRejected(f"not a valid address: {error}") from None


async def _without_resending(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would repeat a PUT or DELETE, and a failure to connect would then hide that one went out."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method == "GET":
            raise
        raise _broken(error) from None


async def _read(stream: aiohttp.StreamReader, most: int) -> bytes:
    chunks, size = [], 0
    while chunk := await stream.readany():
        size += len(chunk)
        if size > most:
            raise TooMuch(
                f"the answer is larger than {most >> 20} MB; ask for smaller pages", timed_out=False
            )
        chunks.append(chunk)
        if stream.at_eof():
            break
    return b"".join(chunks)


def _never_sent(message: str) -> TryLater:
    return TryLater(message, maybe_applied=False, outage=True)


def _unanswered(message: str) -> TryLater:
    return TryLater(message, maybe_applied=True, outage=True, may_land_late=True)


def _broken(error: aiohttp.ClientError) -> TryLater:
    # Only the kind: aiohttp's texts can quote the URL, and with it a key in the query.
    return _unanswered(f"the connection broke ({type(error).__name__})")
