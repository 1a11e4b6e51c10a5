"""Runs a whole process, and takes its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.errors import BenchmarkFailed
from benchmarks.locations import REPOSITORY

_PATIENCE_SECONDS = 3600
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_OUTPUT_SHOWN = 3000
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "NODE_RED_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int


def run_process(command: Sequence[str], environment: Mapping[str, str], folder: Path = REPOSITORY) -> Usage:
    """A child's peak memory starts at its parent's, which is why the harness holds no records itself."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**_inherited_environment(), **_NO_TELEMETRY, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        watchdog = threading.Timer(_PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            _, status, resources = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            watchdog.cancel()
            process.kill()  # does nothing unless the wait was interrupted
        if process.returncode:
            output.seek(0)
            last_words = output.read().decode(errors="replace")[-_OUTPUT_SHOWN:]
            raise BenchmarkFailed(f"`{' '.join(command)}` ended with {process.returncode}:\n{last_words}")
    return Usage(seconds, resources.ru_maxrss * _MAXRSS_BYTES)


def _inherited_environment() -> dict[str, str]:
    """Without the user's Prefect server and proxies: a run talks to the benchmark's servers only."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PREFECT_") and not name.lower().endswith("_proxy")
    }
