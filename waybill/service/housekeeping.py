"""The service's duty to keep the state from growing."""

import asyncio

from waybill.service.core import Service
from waybill.tasks.operating.retention import apply_retention_if_due

_CHECK_SECONDS = 600


async def keep_house(service: Service) -> None:
    while True:
        await asyncio.to_thread(apply_retention_if_due, service.desk)
        await asyncio.sleep(_CHECK_SECONDS)
