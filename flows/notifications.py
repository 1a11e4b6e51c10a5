"""An incident as a Prefect event, and as a message through a notification block."""

import asyncio
import inspect
from typing import Any
from uuid import UUID

import prefect.blocks.notifications  # noqa: F401  (registers the types of block)
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.events import Event
from prefect.events.clients import get_events_client

from waybill.operations.incidents import Incident

_SEND_SECONDS = 15


async def emit_event(incident: Incident, deployment_id: UUID | None) -> None:
    resource = f"waybill.{'route' if incident.route else 'connection'}.{incident.subject}"
    deployment = {
        "prefect.resource.id": f"prefect.deployment.{deployment_id}",
        "prefect.resource.role": "deployment",
    }
    event = Event.model_validate(
        {
            "event": f"waybill.{incident.kind}",
            "resource": {"prefect.resource.id": resource, "prefect.resource.name": incident.subject},
            "related": [deployment] if deployment_id else [],
            "payload": {"message": incident.message},
        }
    )
    async with get_events_client(reconnection_attempts=0, checkpoint_every=1) as events:
        await events.emit(event)


async def notify(incident: Incident, slug: str) -> None:
    block: Any = await Block.aload(slug)
    if not isinstance(block, NotificationBlock):
        raise ValueError("it is not a notification block")
    subject = f"Waybill: {incident.kind.replace('_', ' ')} ({incident.subject})"
    try:
        with block.raise_on_failure():
            sending = block.notify(incident.message, subject)
            if inspect.isawaitable(sending):
                await asyncio.wait_for(sending, _SEND_SECONDS)
    except Exception as error:  # its text may quote the block's address, which is often a secret
        raise ValueError(f"sending failed with {type(error).__name__}") from None
