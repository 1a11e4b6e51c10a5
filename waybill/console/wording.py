"""The console's words for states, decisions and figures."""

import re
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from waybill.console.questions import Decision
from waybill.engine.reports import duration

RUN_TYPES = {"queue": "Drain queue", "dispatch": "Dispatch inbox"}  # the others are named as they are


class Outcome(NamedTuple):
    words: str
    tone: str


OUTCOMES = {  # of runs and of jobs
    "running": Outcome("Running", "busy"),
    "succeeded": Outcome("Succeeded", "good"),
    "partially_succeeded": Outcome("Partially succeeded", "warn"),
    "failed": Outcome("Failed", "bad"),
    "configuration_not_runnable": Outcome("Configuration not runnable", "bad"),
    "conflict": Outcome("Conflict", "warn"),
    "skipped": Outcome("Skipped", "quiet"),
    "not_started": Outcome("Not started (another run active)", "quiet"),
    "cleanup_suspended": Outcome("Cleanup suspended", "warn"),
    "cleanup_declined": Outcome("Cleanup declined", "quiet"),
    "clarification": Outcome("Awaiting clarification", "bad"),
    "blocked": Outcome("Blocked", "warn"),
    "review": Outcome("For review", "warn"),
    "cancelled": Outcome("Cancelled", "quiet"),
    "dismissed": Outcome("Dismissed", "quiet"),
}


class Choice(NamedTuple):
    label: str
    effect: str


DECISIONS: dict[Decision, Choice] = {
    "fresh": Choice("Retry with fresh data", "Reads the record from the source again and sends it."),
    "stored": Choice("Retry with stored data", "Sends the record again as it was first read."),
    "there": Choice("It is there", "You have found the record in the target. It is not created again."),
    "not_there": Choice(
        "It is not there",
        "You have checked that the target lacks the record. It is sent again; "
        "if it is there after all, it will exist twice.",
    ),
    "ours": Choice("Keep ours", "Sends our version, which overwrites the fields that the case names."),
    "theirs": Choice(
        "Keep theirs", "Leaves the fields that the case names as they are. Our other changes are sent."
    ),
    "dismiss": Choice(
        "Dismiss", "Closes the case and sends nothing, until the record changes in the source."
    ),
}


def run_type(name: str | None) -> str:
    return RUN_TYPES.get(name or "", (name or "new").capitalize())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sentence(text: str) -> str:
    """A message of the product as a sentence, without its pointer to a command."""
    text = re.sub(r"; (see `waybill [^`]*`|to go on: waybill .*)$", "", text.strip())
    # A message may begin with a field's name, whose case matters.
    start = text[:1] if re.match(r"\S*[:_.]", text) else text[:1].upper()
    return start + text[1:] + "." * text[-1:].isalnum()


def length_of_time(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 10 else duration(seconds)


def company_time(moment: datetime | float, zone: str) -> str:
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    local = datetime.fromtimestamp(seconds, ZoneInfo(zone))
    return f"{local.day} {local:%b %Y, %H:%M}"
