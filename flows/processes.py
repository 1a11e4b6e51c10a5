"""Processes that end with the one that started them, even if that one is killed.

The parent holds the child's standard input open. When the parent is gone, the child reads its end.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_LOG_BYTES = 5_000_000

Child = subprocess.Popen[bytes]


def start_child(module: str, log: Path, environment: Mapping[str, str], *, answers: bool = False) -> Child:
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=log.parent,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if answers else output,
            stderr=output,
            start_new_session=True,  # Ctrl-C must not stop it before the last logs are in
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
            os.kill(process_id, signal.SIGTERM)
        else:
            os.killpg(process_id, signal.SIGKILL)
