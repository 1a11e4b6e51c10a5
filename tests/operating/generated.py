"""History at a chosen time, stored the way runs store it."""

import random
from dataclasses import replace

from waybill.delivery.apply import Announced, Answered
from waybill.delivery.outcomes import Applied
from waybill.delivery.states import Moment, Transmission
from waybill.state.changes import Changes, Commit
from waybill.state.rows import (
    JOBS_PER_RUN,
    AnswerRow,
    JobRow,
    OutcomeRow,
    RequestRow,
    RunRow,
)

DAY = 86_400


def store_run(state, keys, at, *, failing=(), seconds=lambda number: 0.1, size=100):
    """Each record is sent with a payload of `size` characters that does not compress away."""
    run, changes = state.start_run(RunRow(0, "incremental", 1, at)), Changes()
    for number, key in enumerate(keys, 1):
        job, ended, failed = run.id * JOBS_PER_RUN + number, at + seconds(number), key in failing
        body = f'"{random.randbytes(size // 2).hex()}"'.encode()
        changes.jobs.append(JobRow(job, key, "Change", at, body))
        changes.requests.append(RequestRow(job, job, "article", "", True, "h", key, "PUT", key, body, at))
        changes.answers.append(AnswerRow(job, ended, 400 if failed else 200, "{}"))
        status, reason = ("clarification", "refused") if failed else ("succeeded", None)
        outcome = OutcomeRow(job, key, "Change", status, ended, key, "article", reason)
        if failed:
            changes.leave_unfinished(outcome)
        else:
            changes.outcomes.append(outcome)
            changes.unfinished[key] = None
            answered = Answered(Announced(job, "h", key, True, True), Applied(False), job, Moment(at, 0))
            changes.apply(Transmission(key, "article", ""), answered)
    state.commit(Commit(changes))
    state.save_run(replace(run, status="succeeded", finished_at=at + 1, jobs={"succeeded": len(keys)}))
    return run.id
