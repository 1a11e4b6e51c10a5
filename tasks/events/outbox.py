"""Moves events from the ERP's outbox table into our own store."""

import logging
from collections.abc import Awaitable, Callable

from waybill.connectors.protocols import Connector
from waybill.connectors.service_layer import outbox
from waybill.state.events import Arrival
from waybill.tasks.events.audience import Audience
from waybill.tasks.events.notices import Malformed, outbox_notice

log = logging.getLogger("waybill")


async def empty_outbox(
    connector: Connector, audience: Audience, store: Callable[[list[Arrival]], Awaitable[int]]
) -> bool:
    """One page: stored first, and only then deleted. Returns whether there was any row."""
    rows, notices = await outbox.oldest_rows(connector), []
    for row in rows:
        try:
            notices.append(outbox_notice(row))
        except Malformed as error:
            log.warning("Row %r of the outbox is passed over: %s", row.get("Code"), error)
    await store(audience.from_notices(notices))
    await outbox.remove(connector, rows)
    return bool(rows)
