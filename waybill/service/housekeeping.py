"""The service's small duties: retention, and freeing a connection whose password has been corrected."""

import asyncio
from contextlib import suppress

from waybill.config.errors import WaybillError
from waybill.operations.retention import apply_retention_if_due
from waybill.service.core import Service, pause

_CHECK_SECONDS = 600
_BLOCK_CHECK_SECONDS = 5


async def keep_house(service: Service) -> None:
    while True:
        await asyncio.to_thread(apply_retention_if_due, service.engine)
        await asyncio.sleep(_CHECK_SECONDS)


async def lift_outdated_blocks(service: Service) -> None:
    """No trigger starts a run on a blocked connection, so nothing else would notice its new secret."""
    changed, engine = service.changes(), service.engine
    while True:
        for name, hold in engine.store.switches.holds().items():
            if hold.kind == "blocked" and name in engine.active.project.settings.connections:
                with suppress(WaybillError):  # still blocked; connecting sends no request
                    await service.engine.connections(engine.active).connect([name])
                    engine.changed()
        await pause(changed, _BLOCK_CHECK_SECONDS)
