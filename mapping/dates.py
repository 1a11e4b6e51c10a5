"""ISO dates and times, read on the company's clock."""

import re
from datetime import date, datetime, time, tzinfo
from typing import Any

_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ][0-9]{2}:)")
_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?")


def on_company_clock(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def read_moment(value: Any, zone: tzinfo) -> datetime | None:
    if not isinstance(value, str) or not _ISO_DATE.match(value):
        return None
    try:
        # The Service Layer puts a Z behind its local time, so only a spelt-out offset moves a value.
        return on_company_clock(datetime.fromisoformat(value.removesuffix("Z")), zone)
    except (ValueError, OverflowError):
        return None


def read_day(value: Any, zone: tzinfo) -> date | None:
    moment = read_moment(value, zone)
    return moment.date() if moment else None


def read_time(value: Any) -> str | None:
    """A time of day as HH:MM:SS, which sorts as text."""
    if not isinstance(value, str) or not _TIME.fullmatch(value):
        return None
    try:
        return time.fromisoformat(value if value[2] == ":" else f"0{value}").isoformat()
    except ValueError:
        return None
