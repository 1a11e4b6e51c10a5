"""Carries one request on aiohttp, and reports its faults as httpx's errors.

httpx's own pool slows down with every open connection, and the ready-made aiohttp transport reports
all network faults as ConnectError. Here ConnectError proves that the request was never sent.
"""

import re
import ssl
from collections.abc import Mapping

import aiohttp
import httpx
from yarl import URL

from waybill.connectors.protocols import Answer

MAX_ANSWER_BYTES = 256 * 1024 * 1024
_KEEP_ALIVE_SECONDS = 4  # the Service Layer's Apache hangs up after 5
_ENCODED = re.compile(r"[\w%/?&=:@!$'()*+,;.~\[\]-]+", re.ASCII)


class AnswerTooLarge(httpx.TransportError):
    pass


class CertificateRefused(httpx.ConnectError):
    pass


class Transport:
    def __init__(self, base: str, timeout: float, trust: ssl.SSLContext | None) -> None:
        self._base, self._timeout = base, timeout
        self._origin = URL(base, encoded=True).origin()
        self._origin_length = len(base) - len(httpx.URL(base).raw_path)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=trust or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Connecting gives up first, so that its time-out is not mistaken for a lost answer.
            timeout=aiohttp.ClientTimeout(total=timeout, connect=min(timeout / 2, 15)),
        )

    async def exchange(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> Answer:
        address = self._address(url)
        try:
            async with self._session.request(
                method, address, headers=headers, data=body or None, allow_redirects=False
            ) as answer:
                content = await _read(answer.content)
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it cannot be verified")
            raise CertificateRefused(reason) from None
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError(f"cannot connect to {error.host}:{error.port}") from None
        except aiohttp.ConnectionTimeoutError:
            raise httpx.ConnectError(f"{address.host} does not take the connection") from None
        except TimeoutError:
            raise httpx.ReadTimeout(f"no answer within {self._timeout:g} s") from None
        except aiohttp.ClientError as error:
            # Only the kind: aiohttp's texts can quote the URL, and with it a key in the query.
            raise httpx.ReadError(f"the connection broke ({type(error).__name__})") from None
        return Answer(answer.status, httpx.Headers(answer.raw_headers), content)

    async def aclose(self) -> None:
        await self._session.close()

    def _address(self, url: str) -> URL:
        """Parsing each record's URL in full would cost a tenth of a run."""
        if not (url.startswith(self._base) and _ENCODED.fullmatch(url)):
            return URL(str(httpx.URL(url)), encoded=True)
        path, _, query = url[self._origin_length :].partition("?")
        scheme, authority = self._origin.scheme, self._origin.raw_authority
        return URL.build(scheme=scheme, authority=authority, path=path, query_string=query, encoded=True)


async def _read(stream: aiohttp.StreamReader) -> bytes:
    chunks, size = [], 0
    while chunk := await stream.readany():
        size += len(chunk)
        if size > MAX_ANSWER_BYTES:
            raise AnswerTooLarge(
                f"the answer is larger than {MAX_ANSWER_BYTES >> 20} MB; ask for smaller pages"
            )
        chunks.append(chunk)
    return b"".join(chunks)
