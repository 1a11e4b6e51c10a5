"""The process that has Prefect's library loaded, and makes the service's calls to Prefect."""

import asyncio
import inspect
import os
import pickle
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import prefect.blocks.notifications  # noqa: F401  (registers the types of block)
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from waybill.flows.client import request, trouble_of
from waybill.flows.leftovers import SERVICE_GONE
from waybill.flows.processes import kill_with_offspring, pipe_from_parent
from waybill.flows.rest import Json, set_state, state
from waybill.flows.route_flow import form
from waybill.flows.secret_blocks import read_secret_block

_REQUEST_SECONDS = 60
_SEND_SECONDS = 15
_LAST_SECONDS = 5
_REQUESTS_AT_ONCE = 3  # more would only wait for the lock of a SQLite database


class Agent:
    """It keeps nothing that the service would miss if it were killed."""

    def __init__(self, client: PrefectClient) -> None:
        self._client, self._turn = client, asyncio.Semaphore(_REQUESTS_AT_ONCE)
        self._deployment_ids: dict[str, str] = {}
        self._running: Sequence[str] = ()

    async def connect(self, work_pool: str | None) -> str | None:
        """Returns the address of the UI."""
        await self.request("POST", "/flows/count", {})
        try:
            if work_pool:
                await self._client.read_work_pool(work_pool)
        except ObjectNotFound:
            from prefect.workers.process import ProcessWorker

            template = ProcessWorker.get_default_base_job_template()
            pool = WorkPoolCreate(name=work_pool or "", type="process", base_job_template=template)
            await self._client.create_work_pool(pool)
        return get_current_settings().ui_url

    async def request(self, method: str, path: str, body: Any = None) -> Any:
        async with self._turn:
            return await request(self._client, method, path, body)

    async def form(self, offers: Sequence[str]) -> Json:
        return form(offers)

    async def remember(self, deployment_ids: dict[str, str], running: Sequence[str]) -> None:
        self._deployment_ids, self._running = deployment_ids, running

    async def crash_running(self) -> None:
        """When the service was killed, a server that others run would show its runs as running."""
        for flow_run_id in self._running:
            await set_state(self.request, flow_run_id, state("CRASHED", SERVICE_GONE))

    async def emit(self, name: str, scope: str, subject: str, payload: dict[str, str]) -> None:
        deployment_id = self._deployment_ids.get(subject) if scope == "route" else None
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
    async def carry_out(number: int, method: str, arguments: tuple[Any, ...]) -> None:
        result = trouble = None
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                result = await getattr(agent, method)(*arguments)
        except Exception as error:
            trouble = trouble_of(error)
        with suppress(OSError):  # the service is gone, which `listen` sees too
            answers.write(pickle.dumps((number, result, trouble)))
            answers.flush()

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                loop.call_soon_threadsafe(tasks.create_task, carry_out(*pickle.load(requests)))
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(agent.crash_running(), loop).result(_LAST_SECONDS)
        kill_with_offspring(os.getpid())

    loop = asyncio.get_running_loop()
    async with get_client() as client, asyncio.TaskGroup() as tasks:
        agent = Agent(client)
        threading.Thread(target=listen, daemon=True).start()
        await asyncio.Event().wait()


def main() -> None:
    # The pipes are put out of reach of whatever prints or reads.
    requests, answers = pipe_from_parent(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    asyncio.run(_answer(requests, answers))


if __name__ == "__main__":
    main()
