"""Empties the user table into which the ERP's notification procedure writes its events."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

from waybill.config.errors import RecordRejected
from waybill.connectors.notices import Malformed, Notice, outbox_notice
from waybill.connectors.protocols import Change, Connector, Query
from waybill.connectors.service_layer.odata import record_path
from waybill.delivery.outcomes import Applied

log = logging.getLogger("waybill")

TABLE = "WAYBILL_EVENTS"
_SET = f"U_{TABLE}"


async def empty_outbox(connector: Connector, store: Callable[[list[Notice]], Awaitable[object]]) -> bool:
    """One page: stored first, and only then deleted. Returns whether there was any row."""
    try:  # always from the start: numbers commit out of order, so "greater than the last" would skip rows
        async with aclosing(connector.scan(Query(_SET, ["Code"]))) as pages:  # type: ignore[type-var]
            rows = (await anext(pages)).records
    except RecordRejected as error:
        raise RecordRejected(
            f"{_SET} cannot be read ({error}). `waybill events sql` says how to set the table up"
        ) from None
    notices = []
    for row in rows:
        try:
            notices.append(outbox_notice(row))
        except Malformed as error:
            log.warning("Row %r of the outbox is passed over: %s", row.get("Code"), error)
    await store(notices)
    # A few at a time, so that the reads for these very events find a free slot.
    size = max(connector.concurrency // 2, 1)
    for start in range(0, len(rows), size):
        await asyncio.gather(*(_remove(connector, row) for row in rows[start : start + size]))
    return bool(rows)


async def _remove(connector: Connector, row: dict[str, Any]) -> None:
    (reply,) = await connector.deliver([Change("DELETE", record_path(_SET, row["Code"]), b"")], None)
    if not isinstance(reply.outcome, Applied):
        raise reply.abort or RecordRejected(reply.outcome.reason)
