"""Runs a coroutine to its end from ordinary code, also where an event loop is running, as in a notebook."""

import asyncio
import contextvars
import gc
import sys
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

T = TypeVar("T")


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """Two of Python's defaults each cost a run a third of its speed. They are put back afterwards."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    # DuckDB takes the GIL back many times in a statement, and waits a whole interval each time.
    sys.setswitchinterval(0.0002)
    # Records in flight are many containers and no cycles, so frequent collections find nothing.
    gc.set_threshold(500_000, 10, 10)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """An interruption, such as Ctrl-C, cancels the coroutine and goes on once that has tidied up."""
    loop = new_event_loop()
    task = loop.create_task(coroutine, context=contextvars.copy_context())

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with _tuned_interpreter(), ThreadPoolExecutor(1, thread_name_prefix="waybill-run") as thread:
        result = thread.submit(run)
        try:
            result.exception()
        except BaseException:
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)
            raise
        return result.result()
