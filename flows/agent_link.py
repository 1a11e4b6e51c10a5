"""The service's end of the agent, the process in which all its dealings with Prefect happen.

Prefect takes seconds to import and much processor time to use. Apart, it cannot delay a delivery.
"""

import asyncio
import pickle
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from waybill.config.errors import WaybillError
from waybill.flows.processes import Child, kill_with_offspring, start_child, stop_child


class PrefectTrouble(WaybillError):
    pass


class AgentLink:
    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self.connected = False  # whether this agent has reached the server and tidied up there
        self._log, self._environment = home / "agent.log", environment
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="waybill-prefect")
        self._child = self._start()

    def revive(self) -> None:
        if self._child.poll() is not None:
            stop_child(self._child)
            self._child, self.connected = self._start(), False

    async def ask(self, method: str, *arguments: Any) -> Any:
        """Calls that method of `waybill.flows.agent.Agent`."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._exchange, self._child, (method, arguments))

    def close(self) -> None:
        kill_with_offspring(self._child.pid)  # which ends an exchange that waits
        self._thread.shutdown(cancel_futures=True)
        stop_child(self._child)

    def _start(self) -> Child:
        return start_child("waybill.flows.agent", self._log, self._environment, answers=True)

    def _exchange(self, child: Child, request: object) -> Any:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps(request))
            child.stdin.flush()
            result, trouble = pickle.load(child.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise PrefectTrouble(f"Prefect's runner has ended; its output is in {self._log}") from None
        if trouble:
            raise PrefectTrouble(trouble)
        return result
