"""The console's words for states, decisions and figures."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from babel.dates import format_datetime

from waybill.console.case_questions import Decision
from waybill.console.language import N_, _, language, ngettext, number
from waybill.console.phrases import translated
from waybill.engine.reports import duration
from waybill.state.rows import JOB_STATUSES, JobStatus

RUN_TYPES = {
    "full": N_("Full run"),
    "incremental": N_("Incremental run"),
    "queue": N_("Drain queue"),
    "dispatch": N_("Dispatch inbox"),
    "event": N_("Event run"),
    "targeted": N_("Targeted run"),
    "cleanup": N_("Cleanup"),
    "reconcile": N_("Reconcile"),
    None: N_("New run"),
}
TERMS = {  # directions, types of route, and event types
    "export": N_("Export"),
    "import": N_("Import"),
    "transfer": N_("Between systems"),
    "processing": N_("Processing"),
    "dispatch": N_("Dispatch"),
    "Create": N_("New record"),
    "Delete": N_("Deletion"),
    "Test": N_("Test"),
    "Live": N_("Live"),
    "Development": N_("Development"),
}


class Outcome(NamedTuple):
    words: str
    tone: str


OUTCOMES = {  # of runs and of jobs
    "pending": Outcome(N_("Pending"), "busy"),
    "running": Outcome(N_("Running"), "busy"),
    "succeeded": Outcome(N_("Succeeded"), "good"),
    "partially_succeeded": Outcome(N_("Partially succeeded"), "warn"),
    "failed": Outcome(N_("Failed"), "bad"),
    "configuration_not_runnable": Outcome(N_("Configuration not runnable"), "bad"),
    "conflict": Outcome(N_("Conflict"), "warn"),
    "skipped": Outcome(N_("Nothing sent"), "quiet"),
    "up_to_date": Outcome(N_("Nothing to do"), "good"),  # a scan that is "skipped"
    "not_started": Outcome(N_("Not started (another run active)"), "quiet"),
    "cleanup_suspended": Outcome(N_("Cleanup suspended"), "warn"),
    "cleanup_declined": Outcome(N_("Cleanup declined"), "quiet"),
    "clarification": Outcome(N_("Awaiting clarification"), "bad"),
    "blocked": Outcome(N_("Blocked"), "warn"),
    "review": Outcome(N_("For review"), "warn"),
    "cancelled": Outcome(N_("Cancelled"), "quiet"),
    "dismissed": Outcome(N_("Dismissed"), "quiet"),
}
STANDINGS = {
    "case": Outcome(N_("Waits for a decision"), "bad"),
    "waiting": Outcome(N_("Waits for the next run"), "warn"),
    "dismissed": Outcome(N_("Dismissed"), "quiet"),
    "sent": Outcome(N_("In the target"), "good"),
    "left": Outcome(N_("Reported as deleted"), "quiet"),
    "handed_on": Outcome(N_("Read for other routes"), "good"),
    "unsent": Outcome(N_("Never sent"), "quiet"),
}
FINDINGS = {
    "duplicate": N_("Duplicate"),
    "missing": N_("Missing"),
    "cancelled": N_("Cancelled in the target"),
    "never_sent": N_("Never sent"),
    "differs": N_("Differs"),
    "orphaned": N_("Left over in the target"),
    "unrecorded": N_("Not recorded"),
    "not_checked": N_("Not checked"),
}
_JOB_COUNTS: dict[JobStatus, str] = {
    "clarification": N_("%(count)s awaiting clarification"),
    "conflict": N_("%(count)s in conflict"),
    "blocked": N_("%(count)s blocked"),
    "review": N_("%(count)s for review"),
    "succeeded": N_("%(count)s succeeded"),
    "skipped": N_("%(count)s needed nothing"),
    "cancelled": N_("%(count)s cancelled"),
    "dismissed": N_("%(count)s dismissed"),
}


class Choice(NamedTuple):
    label: str
    effect: str


DECISIONS: dict[Decision, Choice] = {
    "fresh": Choice(N_("Retry with fresh data"), N_("Reads the record from the source again and sends it.")),
    "stored": Choice(N_("Retry with stored data"), N_("Sends the record again as it was read back then.")),
    "there": Choice(
        N_("It is there"), N_("You have found the record in the target. It is not created again.")
    ),
    "not_there": Choice(
        N_("It is not there"),
        N_(
            "You have checked that the target lacks the record. It is sent again; "
            "if it is there after all, it will exist twice."
        ),
    ),
    "ours": Choice(
        N_("Keep ours"), N_("Sends our version, which overwrites the fields that the case names.")
    ),
    "theirs": Choice(
        N_("Keep theirs"),
        N_("Leaves the fields that the case names as they are. Our other changes are sent."),
    ),
    "dismiss": Choice(
        N_("Dismiss"), N_("Closes the case and sends nothing, until the record changes in the source.")
    ),
}

# The pages have a button or a link where a message points to a command.
_COMMANDS = re.compile(
    r"; see `waybill [^`]*`|; to go on: waybill \S+ \S+| See `waybill [^`]*`\.|; `waybill cases [^;]*now"
    r"|, to try the same again: waybill resume \S+"
    r"|\. If it is right, add --anyway|; to create it again, add --anyway"
)


def sentence(text: str | None) -> str:
    """A message of the product as a sentence in the reader's language."""
    text = _COMMANDS.sub("", (text or "").strip()).replace(" Correct its settings or", "")
    text = translated(text).replace("`", "")
    # A message may begin with a field's name, whose case matters.
    start = text[:1] if re.match(r"\S*[:_.]", text) else text[:1].upper()
    return start + text[1:] + "." * bool(re.search(r'[\w"“)]$', text))


def person(name: str) -> str:
    """A token's name, or what someone did in Prefect."""
    return translated(name) if name.endswith(" in Prefect") else name


def values_in_words(text: str) -> str:
    """As in "state is open", where only the verb is ours."""
    return re.sub(r"(^|, )(\S+) is ", lambda one: one[1] + _("%(field)s is", field=one[2]) + " ", text)


def composition(jobs: Mapping[JobStatus, int]) -> str:
    parts = [_(_JOB_COUNTS[one], count=number(jobs[one])) for one in JOB_STATUSES if jobs.get(one)]
    if len(parts) < 2:
        return parts[0] if parts else _("None")
    return f"{ngettext('%(count)s job', '%(count)s jobs', sum(jobs.values()))}: {', '.join(parts)}"


def length_of_time(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{number(round(seconds, 1))} s" if seconds < 10 else translated(duration(seconds))


def company_time(moment: datetime | float, zone: str) -> str:
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    local = datetime.fromtimestamp(seconds, ZoneInfo(zone))
    return format_datetime(local, _("d MMM y, HH:mm"), locale=language())
