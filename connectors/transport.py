"""An httpx transport on aiohttp.

httpx's own pool slows down with every open connection, and the ready-made aiohttp transport reports
all network faults as ConnectError. Here ConnectError proves that the request was never sent.
"""

import ssl
from typing import cast

import aiohttp
import httpx
from yarl import URL

MAX_ANSWER_BYTES = 256 * 1024 * 1024
_KEEP_ALIVE_SECONDS = 4  # the Service Layer's Apache hangs up after 5


class AnswerTooLarge(httpx.TransportError):
    pass


class CertificateRefused(httpx.ConnectError):
    pass


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, timeout: float, trust: ssl.SSLContext | None) -> None:
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=trust or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Connecting gives up first, so that its time-out is not mistaken for a lost answer.
            timeout=aiohttp.ClientTimeout(total=timeout, connect=min(timeout / 2, 15)),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            async with self._session.request(
                request.method,
                _address(request),
                headers=request.headers.multi_items(),
                data=b"".join(cast(httpx.ByteStream, request.stream)) or None,
                allow_redirects=False,
            ) as answer:
                body = await _read(answer.content)
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it cannot be verified")
            raise CertificateRefused(reason) from None
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError(f"cannot connect to {error.host}:{error.port}") from None
        except aiohttp.ConnectionTimeoutError:
            raise httpx.ConnectError(f"{request.url.host} does not take the connection") from None
        except TimeoutError:
            raise httpx.ReadTimeout(f"no answer within {self._timeout:g} s") from None
        except aiohttp.ClientError as error:
            # Only the kind: aiohttp's texts can quote the URL, and with it a key in the query.
            raise httpx.ReadError(f"the connection broke ({type(error).__name__})") from None
        # aiohttp has unpacked the body already.
        headers = [pair for pair in answer.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx.Response(answer.status, headers=headers, stream=httpx.ByteStream(body))

    async def aclose(self) -> None:
        await self._session.close()


def _address(request: httpx.Request) -> URL:
    """httpx's `target` extension replaces the path and the query."""
    url = request.url
    path, _, query = request.extensions.get("target", b"").decode().partition("?")
    if not path:
        return URL(str(url), encoded=True)
    return URL.build(
        scheme=url.scheme, authority=url.netloc.decode(), path=path, query_string=query, encoded=True
    )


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
