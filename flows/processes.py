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
from typing import BinaryIO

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
