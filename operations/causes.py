"""Groups cases by their cause: the same words, but for what belongs to the single record."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from waybill.config import json_codec
from waybill.state.history import OpenRecord
from waybill.state.rows import JobStatus

VARIES = "…"

# What names the cause itself, and stays: a missing table value, a status, an error code, a table or a route.
_TELLING = (
    r'(?:"[^"]*"|[\d.-]+) is not in the table "[^"]*"'
    r'|HTTP \d+(?:, code [^:]+)?|(?:table|route|connection) "[^"]*"'
)
_OF_ONE_RECORD = r"(?<!\w)'[^']*'|[\w.+-]+@[\w.-]+|(?<![\w.-])[\w.-]*\d[\w.-]*(?<![.-])"
_PARTS = re.compile(f'({_TELLING})|"[^"]*"|{_OF_ONE_RECORD}')
# In an answer that is JSON, the quotes hold the message itself.
_PARTS_OF_JSON = re.compile(rf'({_TELLING})|(?<=\\)"[^"]*"|{_OF_ONE_RECORD}')
_VALUE = re.compile(_OF_ONE_RECORD)
_ROW = re.compile(r"\[\d+\]|^element \S+: ")
_FIELD = re.compile(r"[A-Za-z_]+\d")  # such as Phone1, where a reason begins with it


@dataclass(frozen=True)
class Cause:
    id: str  # stays the same while cases come and go
    route: str
    status: JobStatus
    step: str | None
    reason: str  # with "…" where its cases differ
    count: int
    since: datetime  # the first failure of its oldest case


def group(route_id: str, cases: Iterable[OpenRecord]) -> list[tuple[Cause, list[OpenRecord]]]:
    """The largest first."""
    groups: defaultdict[tuple[JobStatus, str | None, str], list[OpenRecord]] = defaultdict(list)
    patterns: dict[str, str] = {}
    for case in cases:
        reason = _without_key(case)
        if reason not in patterns:
            patterns[reason] = pattern_of(reason)
        groups[case.status, case.step, patterns[reason]].append(case)
    causes = [
        (
            Cause(
                json_codec.fingerprint([route_id, status, step, pattern])[:8],
                route_id,
                status,
                step,
                _shared_words(pattern, members),
                len(members),
                datetime.fromtimestamp(round(min(one.opened_at for one in members), 3), UTC),
            ),
            members,
        )
        for (status, step, pattern), members in groups.items()
    ]
    return sorted(causes, key=lambda pair: (-pair[0].count, pair[0].since))


def pattern_of(reason: str) -> str:
    return "; ".join(dict.fromkeys(_parts(reason).sub(_blank, part) for part in _without_rows(reason)))


def _parts(reason: str) -> re.Pattern[str]:
    return _PARTS_OF_JSON if '{"' in reason or '["' in reason or '{ "' in reason else _PARTS


def _without_rows(reason: str) -> list[str]:
    """An order with three such lines has the same cause as an order with one."""
    return _ROW.sub(lambda row: "[*]" if row[0][0] == "[" else "", reason).split("; ")


def _blank(part: re.Match[str]) -> str:
    if part[1] or (part.start() == 0 and _FIELD.match(part[0])):
        return part[0]
    return f"{part[0][0]}{VARIES}{part[0][0]}" if part[0][0] in "\"'" else VARIES


def _without_key(case: OpenRecord) -> str:
    """For a key that would not be known for a value by its looks."""
    reason, key = case.reason or "", case.record_key
    if len(key) < 3 or key not in reason or _VALUE.fullmatch(key) or " is not in the table " in reason:
        return reason
    return re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", VARIES, reason)


def _shared_words(pattern: str, members: list[OpenRecord]) -> str:
    """A value that all its cases have is part of the cause."""
    if len(members) == 1:
        return members[0].reason or ""
    reasons = {"; ".join(dict.fromkeys(_without_rows(text))) for text in set(map(_without_key, members))}
    found = [[part[0] for part in _parts(pattern).finditer(reason)] for reason in reasons]
    if len(set(map(len, found))) > 1:
        return pattern
    is_shared = (len(set(values)) == 1 for values in zip(*found, strict=True))
    return _parts(pattern).sub(lambda part: part[0] if next(is_shared) else _blank(part), min(reasons))
