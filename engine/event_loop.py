"""Runs a coroutine to its end from ordinary code, also where an event loop is running, as in a notebook."""

import asyncio
import contextvars
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

T = TypeVar("T")

_SIGNAL_SECONDS = 0.2  # on Windows, Ctrl-C takes effect only when a wait has ended


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """An interruption, such as Ctrl-C, cancels the coroutine and goes on once that has tidied up."""
    loop = new_event_loop()
    task = loop.create_task(coroutine, context=contextvars.copy_context())

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1, thread_name_prefix="waybill-run") as thread:
        result = thread.submit(run)
        try:
            while not wait([result], _SIGNAL_SECONDS).done:
                pass
        except BaseException:
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)
            raise
        return result.result()
