"""Processes that end with the one that started them, even if that one is killed.

The parent holds the child's standard input open. When the parent is gone, the child reads its end.
"""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from waybill.config.errors import WaybillError

_LOG_BYTES = 5_000_000

Child = subprocess.Popen[bytes]


def start_child(module: str, log: Path, environment: Mapping[str, str], *, answers: bool = False) -> Child:
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        with suppress(PermissionError):  # on Windows, while another program has it open
            log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=log.parent,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if answers else output,
            stderr=output,
            # Ctrl-C must not stop it before the last logs are in. Each system passes over the other's way.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )


def stop_child(child: Child, patience: float = 0) -> None:
    if patience:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(patience)
    kill_with_offspring(child.pid)
    child.wait()
    for pipe in filter(None, [child.stdin, child.stdout]):
        with suppress(OSError):
            pipe.close()


def kill_with_offspring(process_id: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process_id)], capture_output=True)
        else:
            os.killpg(process_id, signal.SIGKILL)


def pipe_from_parent() -> BinaryIO:
    """No longer as standard input, which others may read. On Windows, a wait there also hangs imports."""
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


class PrefectTrouble(WaybillError):
    pass


class AgentLink:
    """The service's end of the agent, the process in which all its dealings with Prefect happen.

    Prefect takes seconds to import and much processor time to use. Apart, it cannot delay a delivery.
    """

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

    def ask_from_thread(self, method: str, *arguments: Any) -> Any:
        if not self.connected:
            raise PrefectTrouble("Prefect has not answered yet")
        try:
            return self._thread.submit(self._exchange, self._child, (method, arguments)).result()
        except (CancelledError, RuntimeError):
            raise PrefectTrouble("the service is stopping") from None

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
