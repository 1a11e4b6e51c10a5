"""The process that deals with Prefect for the service, and hosts Prefect's runner."""

import asyncio
import inspect
import os
import pickle
import threading
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

import prefect.blocks.notifications  # noqa: F401  (registers the types of block)
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.orchestration import PrefectClient, get_client
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.runner import Runner
from prefect.settings import get_current_settings

from waybill.engine.live import RunView
from waybill.flows import reporting
from waybill.flows.definitions import Definition
from waybill.flows.deployments import Deployments, ensure_work_pool
from waybill.flows.processes import kill_with_offspring, pipe_from_parent
from waybill.flows.secret_blocks import read_secret_block

_REQUEST_SECONDS = 60
_SEND_SECONDS = 15
_SIGN_OF_LIFE = timedelta(seconds=20)  # keeps the deployments Ready; each poll writes to Prefect's database
_RUNS_AT_ONCE = 16  # each is a process that only follows a run of the service

Request = tuple[str, tuple[Any, ...]]


class Agent:
    def __init__(self, client: PrefectClient, stack: AsyncExitStack) -> None:
        self._client, self._stack = client, stack
        self._deployments = Deployments(client, Path("deployments.json"))
        self._runner: Runner | None = None
        self._polled_at = datetime.min.replace(tzinfo=UTC)

    async def connect(self, work_pool: str | None) -> str | None:
        """Returns the address of the UI."""
        await self.settle(work_pool)
        if work_pool:
            await ensure_work_pool(self._client, work_pool)
        elif not self._runner:
            runner = Runner("waybill", 1, prefetch_seconds=0, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
            self._runner = await self._stack.enter_async_context(runner)
        return get_current_settings().ui_url

    async def settle(self, work_pool: str | None) -> None:
        await self._deployments.settle_dead_runs(on_workers=bool(work_pool))

    async def keep_in_step(self, wanted: Sequence[Definition], automated: set[str]) -> Mapping[str, bool]:
        return await self._deployments.keep_in_step(wanted, automated)

    async def start_due_runs(self) -> None:
        due = await self._deployments.runs_due_soon()
        await self._deployments.drop_needless_runs(due)
        now = datetime.now(UTC)
        anything_due = any((run.next_scheduled_start_time or now) <= now for run in due)
        if self._runner and (anything_due or now - self._polled_at > _SIGN_OF_LIFE):
            self._polled_at = now
            # The runner's own loop would start missed runs before they are dropped, and gives up for good
            # when the server is away for a few seconds. This reaches past it, so Prefect's version is pinned.
            for route_id, deployment_id in self._deployments.ids.items():
                self._runner._deployment_registry.register_deployment(deployment_id, route_id)
            await self._runner._get_and_submit_flow_runs()  # type: ignore[no-untyped-call]

    async def report(self, views: Sequence[RunView]) -> str | None:
        """Returns the flow run's id, or None for a route that is gone."""
        deployment_id = self._deployments.ids.get(views[0].route)
        return str(await reporting.report_runs(self._client, deployment_id, views)) if deployment_id else None

    async def emit(self, name: str, scope: str, subject: str, payload: dict[str, str]) -> None:
        deployment_id = self._deployments.ids.get(subject) if scope == "route" else None
        resource = f"waybill.{scope}.{subject}"
        deployment = {
            "prefect.resource.id": f"prefect.deployment.{deployment_id}",
            "prefect.resource.role": "deployment",
        }
        event = Event.model_validate(
            {
                "event": f"waybill.{name}",
                "resource": {"prefect.resource.id": resource, "prefect.resource.name": subject},
                "related": [deployment] if deployment_id else [],
                "payload": payload,
            }
        )
        async with get_events_client(reconnection_attempts=0, checkpoint_every=1) as events:
            await events.emit(event)

    async def check_block(self, slug: str) -> None:
        await _notification_block(slug)

    async def notify(self, slug: str, subject: str, text: str) -> None:
        block = await _notification_block(slug)
        try:
            with block.raise_on_failure():
                sending = block.notify(text, subject)
                if inspect.isawaitable(sending):
                    await asyncio.wait_for(sending, _SEND_SECONDS)
        except Exception as error:  # its text may quote the block's address, which is often a secret
            raise ValueError(f"sending failed with {type(error).__name__}") from None

    async def read_secrets(self, variables: Sequence[str]) -> dict[str, str | None]:
        return {variable: await asyncio.to_thread(read_secret_block, variable) for variable in variables}


async def _notification_block(slug: str) -> NotificationBlock:
    try:
        block: Any = await Block.aload(slug)
    except ValueError:  # for a block with wrong fields too, and then it may quote them
        raise ValueError("Prefect has no such block, or its fields are not valid") from None
    if not isinstance(block, NotificationBlock):
        raise ValueError("it is not a notification block")
    return block


async def _answer(requests: BinaryIO, answers: BinaryIO) -> None:
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue[Request]()

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                loop.call_soon_threadsafe(waiting.put_nowait, pickle.load(requests))
        kill_with_offspring(os.getpid())  # the service is gone

    threading.Thread(target=listen, daemon=True).start()
    async with get_client() as client, AsyncExitStack() as stack:
        agent = Agent(client, stack)
        while True:
            method, arguments = await waiting.get()
            result = trouble = None
            try:
                async with asyncio.timeout(_REQUEST_SECONDS):
                    result = await getattr(agent, method)(*arguments)
            except Exception as error:
                trouble = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}".removesuffix(": ")
            answers.write(pickle.dumps((result, trouble)))
            answers.flush()


def main() -> None:
    # The pipes are put out of reach of whatever prints or reads, here or in a flow run's process.
    requests, answers = pipe_from_parent(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    asyncio.run(_answer(requests, answers))


if __name__ == "__main__":
    main()
