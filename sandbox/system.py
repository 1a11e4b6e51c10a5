"""What the ERP and the shop share: the request log, delay, faults and their remote control."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Annotated

import msgspec
from aiohttp import web

from waybill.sandbox.faults import Fault, next_fault
from waybill.sandbox.wire import Reply, Request, json_reply, proxy_page

PROXY_STATUSES = {404, 502, 503, 504}
WRITE_METHODS = {"PUT", "POST", "PATCH", "DELETE"}
LOGGED_BODY_BYTES = 256 * 2**20


class _Delay(msgspec.Struct, forbid_unknown_fields=True):
    seconds: Annotated[float, msgspec.Meta(ge=0)]


class PracticeSystem(ABC):
    def __init__(self) -> None:
        self._origin = ""
        self.requests: list[Request] = []
        self.log_limit = 100_000
        self.faults: list[Fault] = []
        self.delay = 0.0
        self.logins = 0
        self.peak_in_flight = 0
        self._in_flight = 0
        self._logged_bytes = 0
        self._late_commits: set[asyncio.Task[None]] = set()
        # The Python API runs on the caller's thread, requests on the server's.
        self._lock = threading.RLock()

    @property
    def origin(self) -> str:
        """Scheme, host and port. The sandbox sets it from its loop at every start."""
        return self._origin

    @origin.setter
    def origin(self, value: str) -> None:
        self._origin = value
        self._listening()

    @property
    def writes(self) -> list[Request]:
        """The logged requests that tried to change data."""
        return [each for each in self.requests[:] if each.method in WRITE_METHODS and self._is_data(each)]

    @property
    def late_commits(self) -> int:
        """How many requests a `commit_after` fault has yet to perform."""
        return len(self._late_commits)

    @abstractmethod
    def _answer(self, request: Request) -> Reply | Awaitable[Reply]:
        """Runs under the lock. An answer that has to wait is awaited outside it."""

    @abstractmethod
    def _failure(self, request: Request, status: int) -> Reply:
        """An error of this status in the system's own shape."""

    @abstractmethod
    def _is_login(self, request: Request) -> bool: ...

    def _is_data(self, request: Request) -> bool:
        return not self._is_login(request)

    def _listening(self) -> None:
        """Begins work that runs on the sandbox's loop without a request."""
        return

    def _admit(self, request: Request) -> None:
        """Checks the login of a request that is about to be held up, where a login can end meanwhile."""
        return

    async def handle(self, incoming: web.BaseRequest) -> web.Response:
        arrived = time.monotonic()
        try:
            body = await incoming.content.read()
        except ConnectionError:  # the client died while sending, which tests of crashes bring about
            return web.Response(status=400)
        request = Request(incoming.method, incoming.raw_path, incoming.headers, body, arrived)
        reply = (
            self._control(request) if request.path.startswith("/_sandbox/") else await self._serve(request)
        )
        if reply is None:
            if incoming.transport is not None:
                incoming.transport.abort()
            return web.Response()
        request.status, request.response_bytes = reply.status, len(reply.body)
        return web.Response(status=reply.status, body=reply.body or None, headers=reply.headers)

    async def _serve(self, request: Request) -> Reply | None:
        self._log(request)
        self.logins += self._is_login(request)
        fault = next_fault(self.faults, request)
        self._in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self._in_flight)
        try:
            if self.delay:
                await asyncio.sleep(self.delay)
            return await (self._perform(request) if fault is None else self._misbehave(request, fault))
        finally:
            self._in_flight -= 1

    async def _perform(self, request: Request) -> Reply:
        with self._lock:
            answer = self._answer(request)
        return answer if isinstance(answer, Reply) else await answer

    async def _perform_later(self, request: Request, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self._perform(request)

    async def _misbehave(self, request: Request, fault: Fault) -> Reply | None:
        committed = await self._perform(request) if fault.after_commit else None
        if fault.call is not None:
            await asyncio.to_thread(fault.call)  # off the loop, so that it may send requests itself
        if fault.hang or fault.commit_after is not None:
            self._admit(request)
        await asyncio.sleep(fault.hang)
        if fault.commit_after is not None:
            commit = asyncio.create_task(self._perform_later(request, fault.commit_after))
            self._late_commits.add(commit)
            commit.add_done_callback(self._late_commits.discard)
        if fault.drop:
            return None
        if fault.replaces_answer:
            reply = self._fault_reply(request, fault.status or 200, fault.body)
        else:
            reply = committed or await self._perform(request)
        replaced = {name.lower() for name in fault.headers}
        kept = [(name, value) for name, value in reply.headers if name.lower() not in replaced]
        return Reply(reply.status, reply.body, [*kept, *fault.headers.items()])

    def _fault_reply(self, request: Request, status: int, body: object) -> Reply:
        if isinstance(body, str):
            body = body.encode()
        if isinstance(body, bytes):
            return Reply(status, body, [("Content-Type", "text/html" if body[:1] == b"<" else "text/plain")])
        if body is not None:
            return json_reply(status, body)
        if status in PROXY_STATUSES:
            return proxy_page(status)
        return self._failure(request, status) if status >= 400 else Reply(status)

    def _log(self, request: Request) -> None:
        self.requests.append(request)
        self._logged_bytes += len(request.body)
        if self._logged_bytes > LOGGED_BODY_BYTES:  # the running total does not know of a clear()
            self._logged_bytes = sum(len(each.body) for each in self.requests)
        if len(self.requests) > self.log_limit or self._logged_bytes > LOGGED_BODY_BYTES:
            del self.requests[: len(self.requests) // 2]

    def _control(self, request: Request) -> Reply:
        try:
            match request.method, request.path.removeprefix("/_sandbox/"):
                case "POST", "faults":
                    self.faults.append(msgspec.json.decode(request.body, type=Fault))
                case "DELETE", "faults":
                    self.faults.clear()
                case "PUT", "delay":
                    self.delay = msgspec.json.decode(request.body, type=_Delay).seconds
                case "GET", "":
                    pass
                case _:
                    return json_reply(404, {"error": "Use GET /, POST or DELETE /faults, or PUT /delay."})
        except msgspec.DecodeError as error:
            return json_reply(400, {"error": str(error)})
        faults = [msgspec.structs.replace(fault, call=None) for fault in self.faults]
        return json_reply(200, {"delay": self.delay, "faults": faults})
