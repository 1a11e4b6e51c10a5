"""The user table into which the ERP's notification procedure writes its events."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from waybill.config.errors import RecordRejected
from waybill.connectors.protocols import Change, Connector, Query
from waybill.connectors.service_layer.odata import record_path
from waybill.delivery.outcomes import Applied

TABLE = "WAYBILL_EVENTS"
_SET = f"U_{TABLE}"


async def oldest_rows(connector: Connector) -> list[dict[str, Any]]:
    """Always from the start: numbers commit out of order, so "greater than the last" would skip rows."""
    try:
        async with aclosing(connector.scan(Query(_SET, ["Code"]))) as pages:  # type: ignore[type-var]
            return (await anext(pages)).records
    except RecordRejected as error:
        raise RecordRejected(
            f"{_SET} cannot be read ({error}). `waybill events sql` says how to set the table up"
        ) from None


async def remove(connector: Connector, rows: Sequence[dict[str, Any]]) -> None:
    async def one(row: dict[str, Any]) -> None:
        (reply,) = await connector.deliver([Change("DELETE", record_path(_SET, row["Code"]), b"")], None)
        if not isinstance(reply.outcome, Applied):
            raise reply.abort or RecordRejected(reply.outcome.reason)

    # A few at a time, so that the reads for these very events find a free slot.
    size = max(connector.concurrency // 2, 1)
    for start in range(0, len(rows), size):
        await asyncio.gather(*map(one, rows[start : start + size]))
