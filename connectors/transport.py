"""An httpx transport on aiohttp. It sends a request once, and its error says whether it went out.

httpx's own pool slows down with every open connection, and the ready-made aiohttp transport reports all
network faults alike. Here, only ConnectError, ConnectTimeout and ProxyError mean that nothing was sent.
"""

import math
import re
import ssl
from collections.abc import Mapping, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any

import aiohttp
import httpx
from aiohttp.typedefs import LooseHeaders
from yarl import URL

MAX_ANSWER_BYTES = 256 << 20  # for one answer, and for all that are being read
_MAX_ERROR_BYTES = 8 << 20  # the rest of an error's text is left unread
_SMALL_BYTES = 1 << 20  # an answer up to this size never has to give way
_KEEP_ALIVE_SECONDS = 4  # Apache hangs up after 5
_ENCODED = re.compile(r"/[\w%/?&=:@!$'()*+,;.~\[\]-]*", re.ASCII)


class AnswerTooLarge(httpx.ReadError):
    """For the request's extension `most_bytes`, or for any request."""


class NoRoom(httpx.ReadError):
    """Other large answers were being read at the same time."""


class Untrusted(httpx.ConnectError):
    """The server is not shown to be the one that is meant. Trying again will not help."""


class ProxyRefusal(httpx.ProxyError):
    """Trying again will not help."""


class Body(httpx.ByteStream):
    """At hand as a whole, so that it need not be iterated."""

    def __init__(self, whole: bytes) -> None:
        super().__init__(whole)
        self.whole = whole


class QuickRequest(httpx.Request):
    """Parses its URL when somebody reads it. Doing so for each record would cost a tenth of a run."""

    _UNPARSED = httpx.URL()

    def __init__(
        self,
        method: str,
        address: str,
        headers: Mapping[str, str],
        body: bytes,
        extensions: Mapping[str, Any],
    ) -> None:
        super().__init__(method, self._UNPARSED, headers=headers, stream=Body(body), extensions=extensions)
        self.address = address
        del self.url

    @cached_property
    def url(self) -> httpx.URL:  # type: ignore[override]
        return httpx.URL(self.address)


class Transport(httpx.AsyncBaseTransport):
    """`server_name` and `fingerprint` hold for the origin of `home`, not for a token service elsewhere."""

    _bytes_in_flight = 0  # of all transports

    def __init__(
        self,
        home: httpx.URL,
        timeout: float,
        *,
        verify: ssl.SSLContext | None = None,  # None: the system's certificates
        proxy: httpx.Proxy | None = None,
        server_name: str | None = None,
        fingerprint: bytes | None = None,
    ) -> None:
        self._origin = URL(str(home), encoded=True).origin()
        self._origin_text = f"{home.scheme}://{home.netloc.decode()}"
        self._timeout, self._verify, self._proxy = timeout, verify, _proxy_url(proxy)
        self._server_name, self._pin = server_name, aiohttp.Fingerprint(fingerprint) if fingerprint else True

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=self._verify or True)
        return aiohttp.ClientSession(
            connector=pool,
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            # Connecting gives up first, so that its time-out is not mistaken for a lost answer.
            timeout=aiohttp.ClientTimeout(self._timeout, min(self._timeout / 2, 15), ceil_threshold=math.inf),
            middlewares=[_without_resending],
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if isinstance(request, QuickRequest) and "url" not in vars(request):
            url = request.address
        else:
            url = str(request.url)
        body = request.stream.whole if isinstance(request.stream, Body) else await request.aread()
        status, headers, content = await self.send(
            request.method, url, request.headers.multi_items(), body, request.extensions.get("most_bytes")
        )
        plain = [pair for pair in headers if pair[0].lower() != b"content-encoding"]  # aiohttp has decoded it
        return httpx.Response(status, headers=plain, stream=Body(content), request=request)

    async def send(
        self, method: str, url: str, headers: LooseHeaders, body: bytes, most_bytes: int | None
    ) -> tuple[int, Sequence[tuple[bytes, bytes]], bytes]:
        """The answer's status, headers and body."""
        address, at_home = self._address(url)
        try:
            answer = await self._session.request(
                method,
                address,
                headers=headers,
                data=aiohttp.BytesPayload(body) if body else None,
                allow_redirects=False,
                ssl=self._pin if at_home else True,
                server_hostname=self._server_name if at_home else None,
            )
            try:
                content = await _read(answer, most_bytes or MAX_ANSWER_BYTES)
            finally:
                answer.release()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._translated(error, address) from None
        if answer.status == 407:
            raise ProxyRefusal("the proxy asks for a login (HTTP 407)")
        return answer.status, answer.raw_headers, content

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    def _address(self, url: str) -> tuple[URL, bool]:
        """With whether it is at the origin of `home`."""
        origin, start = self._origin, len(self._origin_text)
        if url.startswith(self._origin_text) and _ENCODED.fullmatch(url, start):
            path, _, query = url[start:].partition("?")
            scheme, authority = origin.scheme, origin.raw_authority
            return URL.build(
                scheme=scheme, authority=authority, path=path, query_string=query, encoded=True
            ), True
        address = URL(str(httpx.URL(url)), encoded=True)
        return address, address.origin() == origin

    def _translated(self, error: Exception, address: URL) -> httpx.TransportError:
        """Never in aiohttp's words, which can quote the URL, and with it a key in the query."""
        match error:
            case aiohttp.ServerFingerprintMismatch():
                return Untrusted(f"its SHA-256 is {error.got.hex(':').upper()}, and not the `fingerprint`")
            case aiohttp.ClientConnectorCertificateError():
                return Untrusted(getattr(error.certificate_error, "verify_message", "it cannot be verified"))
            case aiohttp.ClientHttpProxyError():
                kind = ProxyRefusal if error.status in (403, 407) else httpx.ProxyError
                return kind(f"the proxy does not connect to {address.host} (HTTP {error.status})")
            case aiohttp.ClientConnectorError():
                return httpx.ConnectError(f"cannot connect to {error.host}:{error.port}")
            case aiohttp.ConnectionTimeoutError():
                return httpx.ConnectTimeout(f"{address.host} does not take the connection")
            case TimeoutError():
                return httpx.ReadTimeout(f"no answer within {self._timeout:g} s")
        return _broken(error)


def _proxy_url(proxy: httpx.Proxy | None) -> URL | None:
    url = URL(str(proxy.url)) if proxy else None
    return url.with_user(proxy.auth[0]).with_password(proxy.auth[1]) if url and proxy and proxy.auth else url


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


async def _read(answer: aiohttp.ClientResponse, most: int) -> bytes:
    stream, is_error = answer.content, answer.status >= 300
    chunk = await stream.readany()
    if stream.at_eof() and len(chunk) <= most:
        return chunk
    announced, size = answer.content_length or 0, 0
    with BytesIO() as content:  # a list of chunks would be there twice while it is joined
        try:
            while chunk:
                size += len(chunk)
                Transport._bytes_in_flight += len(chunk)
                if is_error and size > _MAX_ERROR_BYTES:
                    break
                if not is_error and max(size, announced) > most:
                    raise AnswerTooLarge(f"the answer is larger than {most >> 20} MB; ask for smaller pages")
                if size > _SMALL_BYTES and Transport._bytes_in_flight > MAX_ANSWER_BYTES:
                    raise NoRoom(f"more than {MAX_ANSWER_BYTES >> 20} MB of answers were arriving at once")
                content.write(chunk)
                chunk = await stream.readany()
        finally:
            Transport._bytes_in_flight -= size
        return content.getvalue()


def _broken(error: Exception) -> httpx.ReadError:
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return httpx.ReadError("the connection broke before an answer came")
    return httpx.ReadError(f"the connection broke ({type(error).__name__})")
