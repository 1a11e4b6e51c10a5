"""Writes what happens in a run to its flow run: tasks, logs, progress and the summary."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from waybill.engine.live import Progress, RunView
from waybill.flows.rest import Api, Json, Refused, as_text
from waybill.flows.results import Result, stages_of
from waybill.flows.summary import MOST_CAUSES, summary
from waybill.flows.task_runs import stage_state, task_run_event

UPDATE_SECONDS = 2

_LEVELS = {"COMPLETED": logging.INFO, "CANCELLED": logging.WARNING}
_LONGEST_LINE = 2000


class _Line(NamedTuple):
    at: float | None  # None: when it is first seen
    level: int
    text: str
    task_run_id: str | None = None


class FlowRunWriter:
    """It remembers what Prefect has taken, so any call can be repeated after a failure."""

    def __init__(self, api: Api, flow_run: Json, console: str | None) -> None:
        self.flow_run = flow_run
        self._api, self._console = api, console
        self._events: set[str] = set()
        self._lines: set[_Line] = set()
        self._bar: Json | None = None
        self._has_summary = False

    def doubt_tasks(self) -> None:
        """A server that was killed may have taken events that it had not yet recorded."""
        self._events.clear()

    async def update(self, views: Sequence[RunView]) -> None:
        """The stages of a burst are added up at its end."""
        await self._write(views[:1], [])
        await self._show_progress(views[-1].progress)

    async def conclude(self, result: Result) -> None:
        """All but the flow run's state."""
        await self._write(result.views, list(_last_lines(result)))
        if progress := result.progress or (self._bar and Progress(1, 1, True, 0)):
            await self._show_progress(progress)
        if not self._has_summary:
            await self._create_artifact("markdown", summary(result, self._console), "Summary")
            self._has_summary = True

    async def _write(self, views: Sequence[RunView], last_lines: list[_Line]) -> None:
        events, lines = [], list(_first_lines(views))
        for key, stage in stages_of(views).items():
            events.append(event := task_run_event(self.flow_run, views[0].ticket, key, stage))
            if stage.ended_at:
                shown, task_run_id = stage_state(stage), event["payload"]["task_run"]["dynamic_key"]
                text = f"{stage.name}: {shown['message'] or shown['name'].lower()}"
                lines.append(
                    _Line(stage.ended_at, _LEVELS.get(shown["type"], logging.ERROR), text, task_run_id)
                )
        if events := [event for event in events if event["id"] not in self._events]:
            await self._api("POST", "/events", events)
            self._events.update(event["id"] for event in events)
        if lines := [line for line in dict.fromkeys(lines + last_lines) if line not in self._lines]:
            latest = views[-1].ended_at or time.time()
            await self._api("POST", "/logs/", [self._log(line, latest) for line in lines])
            self._lines.update(lines)

    def _log(self, line: _Line, latest: float) -> Json:
        return {
            "name": "waybill",
            "level": line.level,
            "message": line.text[:_LONGEST_LINE],
            "timestamp": as_text(line.at or latest),
            "flow_run_id": self.flow_run["id"],
            "task_run_id": line.task_run_id,
        }

    async def _show_progress(self, progress: Progress) -> None:
        bar = _bar(progress)
        if self._bar is None:
            created = await self._create_artifact("progress", bar["data"], bar["description"])
            self._bar = bar | {"id": created["id"]}
        elif not bar.items() <= self._bar.items():
            with suppress(Refused):  # a person has deleted the bar
                await self._api("PATCH", f"/artifacts/{self._bar['id']}", bar)
            self._bar |= bar

    async def _create_artifact(self, kind: str, data: object, description: str) -> Json:
        artifact = {"type": kind, "data": data, "description": description}
        created: Json = await self._api(
            "POST", "/artifacts/", artifact | {"flow_run_id": self.flow_run["id"]}
        )
        return created


def _bar(progress: Progress) -> Json:
    done, found, final, total = progress
    if total == 0 and final:
        return {"data": 100.0, "description": "Nothing was due"}
    if total:
        return {"data": 1000 * done // total / 10, "description": f"{done:,} of {total:,} jobs done"}
    # The source has not been read to its end, so no share can be given.
    text = f"{done:,} jobs done, of at least {found:,}" if found else "Determining data"
    return {"data": 0.0, "description": text}


def _first_lines(views: Sequence[RunView]) -> Iterator[_Line]:
    if views[0].stages:  # one that is read from the state has none, and may have its line already
        yield _Line(views[0].started_at, logging.INFO, f"The run of {views[0].route} has started.")
    for view in views:
        yield from (_Line(view.started_at, logging.WARNING, notice) for notice in view.notices)


def _last_lines(result: Result) -> Iterator[_Line]:
    for part in result.parts:
        yield from (_Line(None, logging.INFO, note) for note in part.notes)
    for found in result.causes[:MOST_CAUSES]:
        cause, labels = found.cause, ", ".join(found.examples.values())
        which = labels if cause.count == len(found.examples) else f"{cause.count:,} records, such as {labels}"
        yield _Line(None, logging.ERROR, f"{which} ({cause.status}): {cause.reason}")
    state = result.state
    text = f"{state['name']}: {state['message']}".removeprefix("Cancelled: ")
    yield _Line(None, _LEVELS.get(state["type"], logging.ERROR), text)
