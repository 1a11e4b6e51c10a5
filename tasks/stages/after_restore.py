"""Holds back a restored route's writes that may have gone out, or been overtaken, since the backup."""

from msgspec import structs

from waybill.state.rows import Transmission
from waybill.tasks.job import Write
from waybill.tasks.running.run import Run

OVERTAKEN = (
    "it waited when the state was restored, and the target may have a newer version by now; "
    "retry it if not, or else dismiss it"
)


class AfterRestore:
    def __init__(self, run: Run, first_run_id: int, held_over: set[str]) -> None:
        self._run, self._first_run_id, self._held_over = run, first_run_id, held_over

    @classmethod
    async def of(cls, run: Run) -> "AfterRestore | None":
        """None for a route without the mark."""
        ledger = run.journal.ledger
        if not (restored := await run.journal.read(ledger.restore_mark.read)):
            return None
        held_over = await run.journal.read(ledger.inbox.waiting_since_before, restored.first_run_id)
        return cls(run, restored.first_run_id, set(held_over))

    def may_be_overtaken(self, write: Write) -> bool:
        entry = write.job.inbox_entry
        return entry is not None and entry[1] in self._held_over

    def may_have_gone_out(self, write: Write) -> bool:
        """Unless it is safe to repeat, in doubt anyway, or has been sent or decided on since the restore."""
        known = write.known
        return not (write.repeatable or known.in_doubt or known.attempted_in_run >= self._first_run_id)

    def put_in_doubt(self, write: Write) -> Transmission:
        row = structs.replace(
            write.known,
            state="unknown",
            hash=write.hash,
            target_key=write.target_key,
            attempted=self._run.lost_request_id,
        )
        self._run.journal.pending.transmissions.append(row)
        return row
