"""A stored message is out of date once another route has written its record."""

from collections.abc import Iterable

from waybill.tasks.cleanup import Sharer
from waybill.tasks.map.requests import document_of
from waybill.tasks.reconcile.pairs import Checked
from waybill.tasks.unit_of_work import UnitOfWork


async def note_taken_over(checked: Checked, sharers: Iterable[Sharer], work: UnitOfWork) -> None:
    """The fields of that write are no drift here. The route itself is the first of the `sharers`."""
    drifted = {
        pair.key: pair
        for pairs in checked.values()
        for pair in pairs
        if pair.step.role.primary and pair.key and pair.kind in ("differs", "missing")
    }
    for sharer in list(sharers)[1:] if drifted else ():
        rows = await work.read(sharer.state.dropouts.holders, sharer.step, list(drifted))
        pairs = [drifted[row.target_key or ""] for row in rows]
        theirs = await work.read(sharer.state.exchanges, [row.attempted for row in rows])
        ours = await work.read(work.state.exchanges, [pair.known.confirmed for pair in pairs])
        for row, pair in zip(rows, pairs, strict=True):
            other, own = theirs.get(row.attempted), ours.get(pair.known.confirmed)
            if other and own and other.request.stored_at > own.request.stored_at:
                pair.is_taken_over = True
                if pair.kind == "differs":
                    pair.forgive(document_of(other) or ())
                pair.reason += f'; the route "{sharer.route}" has written it since, so it is not repaired'
