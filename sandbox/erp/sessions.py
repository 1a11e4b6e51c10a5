"""Login sessions, which die when left idle."""

import re
import time
from uuid import uuid4

from waybill.sandbox.erp.errors import invalid_session
from waybill.sandbox.wire import Request

_SESSION_COOKIE = re.compile(r"(?:^|;)\s*B1SESSION=([^;\s]+)")


class Sessions:
    def __init__(self) -> None:
        self._last_used: dict[str, float] = {}

    def open(self, timeout: float) -> str:
        now, session = time.monotonic(), str(uuid4())
        self._last_used = {each: used for each, used in self._last_used.items() if now - used <= timeout}
        self._last_used[session] = now
        return session

    def resume(self, request: Request, timeout: float) -> str:
        cookie = _SESSION_COOKIE.search(request.headers.get("Cookie", ""))
        if cookie is not None and request.admitted:
            return cookie[1]
        now = time.monotonic()
        if cookie is None or cookie[1] not in self._last_used or now - self._last_used[cookie[1]] > timeout:
            raise invalid_session()
        self._last_used[cookie[1]] = now
        return cookie[1]

    def close(self, session: str) -> None:
        self._last_used.pop(session, None)

    def close_all(self) -> None:
        self._last_used.clear()
