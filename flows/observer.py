"""Shows a run in Prefect: a task for each stage, and a progress artifact."""

import time
from collections.abc import Awaitable, Callable
from uuid import UUID

from prefect import get_run_logger, task
from prefect.artifacts import acreate_progress_artifact, aupdate_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from waybill.engine.observer import Observer, Progress

_ARTIFACT_SECONDS = 2


class FlowObserver(Observer):
    def __init__(self, also: Observer) -> None:
        self.flow_run_id = flow_run.id
        self._also = also
        self._logger = get_run_logger()
        self._artifact: UUID | None = None
        self._shown_at = time.monotonic() - _ARTIFACT_SECONDS

    def notice(self, text: str) -> None:
        self._logger.warning("%s", text)
        self._also.notice(text)

    async def progress(self, progress: Progress) -> None:
        await self._also.progress(progress)
        if progress.final or time.monotonic() - self._shown_at >= _ARTIFACT_SECONDS:
            try:
                await self._show(progress)
            except Exception as error:  # the records matter more than the picture of them
                self._logger.warning("The progress could not be shown: %r", error)
            self._shown_at = time.monotonic()

    async def stage(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        # No parameters and no result: Prefect would walk through, hash or store whatever it is given.
        @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)
        async def stage() -> None:
            await work()

        await stage()

    async def _show(self, progress: Progress) -> None:
        done, found, final = progress
        percent = 100.0 * done / found if found else 100.0 * final
        text = f"{done:,} of {found:,} jobs" if found or final else "Determining data"
        if self._artifact is None:
            self._artifact = await acreate_progress_artifact(percent, description=text)
        else:
            await aupdate_progress_artifact(self._artifact, percent, description=text)
        if final:
            self._artifact = None  # a cleanup that follows gets a bar of its own
