"""The service's end of the agent, the process in which all its dealings with Prefect happen.

Prefect takes seconds to import and much processor time to use. Apart, it cannot delay a delivery.
"""

import asyncio
import pickle
import threading
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from waybill.flows.processes import kill_with_offspring, start_child, stop_child
from waybill.flows.rest import PrefectTrouble


class AgentLink:
    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self.connected = False  # whether this agent has reached the server, and knows the deployments
        self._log, self._environment = home / "agent.log", environment
        self._process = _Process(self._log, environment)

    def revive(self) -> None:
        """Raises once if that was needed."""
        if self._process.child.poll() is not None:
            self._process.close()
            self._process, self.connected = _Process(self._log, self._environment), False
            raise PrefectTrouble(f"the agent has ended; its output is in {self._log}")

    async def ask(self, method: str, *arguments: Any) -> Any:
        """Calls that method of `waybill.flows.agent.Agent`. Any number of calls may be under way."""
        return await asyncio.wrap_future(self._process.send(method, arguments))

    def ask_from_thread(self, method: str, *arguments: Any) -> Any:
        if not self.connected:
            raise PrefectTrouble("Prefect has not answered yet")
        return self._process.send(method, arguments).result()

    def close(self) -> None:
        self._process.close()


class _Process:
    def __init__(self, log: Path, environment: Mapping[str, str]) -> None:
        self.child = start_child("waybill.flows.agent", log, environment, answers=True)
        self._ended = f"the agent has ended; its output is in {log}"
        self._waiting: dict[int, Future[Any]] | None = {}  # None once no answer can come
        self._numbers, self._lock = count(), threading.Lock()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="waybill-prefect")  # a full pipe blocks
        self._reader = threading.Thread(target=self._read, name="waybill-prefect-answers", daemon=True)
        self._reader.start()

    def send(self, method: str, arguments: tuple[Any, ...]) -> Future[Any]:
        answer = Future[Any]()
        with self._lock:
            if self._waiting is None:
                raise PrefectTrouble(self._ended)
            self._waiting[number := next(self._numbers)] = answer
            self._writer.submit(self._write, pickle.dumps((number, method, arguments)))
        return answer

    def close(self) -> None:
        kill_with_offspring(self.child.pid)
        self._reader.join()
        self._writer.shutdown(cancel_futures=True)
        stop_child(self.child)

    def _write(self, request: bytes) -> None:
        assert self.child.stdin
        with suppress(OSError):  # the reader sees the end too
            self.child.stdin.write(request)
            self.child.stdin.flush()

    def _read(self) -> None:
        waiting = self._waiting
        assert self.child.stdout and waiting is not None
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            while True:
                number, result, trouble = pickle.load(self.child.stdout)
                _answer(waiting.pop(number), result, trouble)
        with self._lock:
            self._waiting = None
        for answer in waiting.values():
            _answer(answer, None, PrefectTrouble(self._ended))


def _answer(answer: Future[Any], result: Any, trouble: PrefectTrouble | None) -> None:
    with suppress(InvalidStateError):  # its caller was cancelled
        if trouble:
            answer.set_exception(trouble)
        else:
            answer.set_result(result)
