"""Runs a whole process, and takes its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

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
    peak_bytes: int | None = None
    cpu_seconds: float | None = None
    printed: bytes = b""


def run_process(command: Sequence[str], environment: Mapping[str, str], folder: Path = REPOSITORY) -> Usage:
    """A child's peak memory starts at its parent's, which is why the harness holds no records itself."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=whole_environment(environment),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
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
        printed = written_to(output)
        if process.returncode:
            last_words = last_words_in(printed + written_to(errors))
            raise BenchmarkFailed(f"`{' '.join(command)}` ended with {process.returncode}:\n{last_words}")
    return Usage(
        seconds, resources.ru_maxrss * _MAXRSS_BYTES, resources.ru_utime + resources.ru_stime, printed
    )


def tell(what: str, usage: Usage) -> None:
    print(f"{what}: {usage.seconds:.2f} s", file=sys.stderr)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="waybill-benchmark-") as folder:
        yield Path(folder)


def written_to(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def last_words_in(output: bytes) -> str:
    return output.decode(errors="replace")[-_OUTPUT_SHOWN:]


def whole_environment(own: Mapping[str, str]) -> dict[str, str]:
    """Without the user's own servers and proxies: a run talks to the benchmark's servers only."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PREFECT_", "WAYBILL_")) and not name.lower().endswith("_proxy")
    }
    # An installed package has its bytecode. Without this, a checkout would be compiled anew in every run.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    return {**inherited, **_NO_TELEMETRY, **own}
