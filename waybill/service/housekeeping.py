"""The service's small duties: retention, and freeing a connection whose password has been corrected."""

import asyncio
from contextlib import suppress

from waybill.config.errors import WaybillError
from waybill.service.core import Service, pause
from waybill.tasks.operating.retention import apply_retention_if_due

_CHECK_SECONDS = 600
_BLOCK_CHECK_SECONDS = 5


async def keep_house(service: Service) -> None:
    while True:
        await asyncio.to_thread(apply_retention_if_due, service.desk)
        await asyncio.sleep(_CHECK_SECONDS)


async def lift_outdated_blocks(service: Service) -> None:
    """No trigger starts a run on a blocked connection, so nothing else would notice its new secret."""
    changed, desk = service.changes(), service.desk
    while True:
        for name, hold in desk.store.switches.holds().items():
            if hold.kind == "blocked" and name in desk.active.project.settings.connections:
                with suppress(WaybillError):  # still blocked; connecting sends no request
                    await service.runtime.session(desk.active).connect([name])
                    desk.changed()
        await pause(changed, _BLOCK_CHECK_SECONDS)
