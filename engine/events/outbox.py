"""Moves events from the ERP's outbox table into our own store."""

import logging
from collections.abc import Awaitable, Callable

from waybill.connectors.notices import Malformed, outbox_notice
from waybill.connectors.protocols import Connector
from waybill.connectors.service_layer import outbox
from waybill.engine.events.listeners import Listeners
from waybill.state.events import Arrival

log = logging.getLogger("waybill")


async def empty_outbox(
    connector: Connector, listeners: Listeners, store: Callable[[list[Arrival]], Awaitable[int]]
) -> bool:
    """One page: stored first, and only then deleted. Returns whether there was any row."""
    rows, notices = await outbox.oldest_rows(connector), []
    for row in rows:
        try:
            notices.append(outbox_notice(row))
        except Malformed as error:
            log.warning("Row %r of the outbox is passed over: %s", row.get("Code"), error)
    await store(listeners.from_notices(notices))
    await outbox.remove(connector, rows)
    return bool(rows)
