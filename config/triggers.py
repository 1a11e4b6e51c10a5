"""When a route starts by itself: by the clock, after another route's run, or on an event."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from waybill.config.conditions import Conditions
from waybill.config.model import Model, Text, as_list

Operation = Literal["created", "changed"]
Weekday = Literal["sun", "mon", "tue", "wed", "thu", "fri", "sat"]  # in cron's order

_FORMS = ("every_minutes", "every_hours", "daily", "weekly", "monthly", "cron")
# Prefect has an older copy of croniter. These are the spellings that both read alike.
_VALUE = r"(\d+|[a-z]{3})"
_TERM = rf"(\*(/\d+)?|{_VALUE}(-{_VALUE}(/\d+)?)?)"
_FIELD = rf"{_TERM}(,{_TERM})*"
_CRON = re.compile(
    rf"{_FIELD} {_FIELD} ({_FIELD}|l) {_FIELD} {_FIELD}|\S+ \S+ \* \S+ {_VALUE}#[1-5]"
    "|@(hourly|daily|weekly|monthly|yearly)",
    re.ASCII | re.IGNORECASE,
)


def _checked_cron(text: str) -> str:
    from croniter import CroniterBadDateError, croniter  # slow to import, and most commands meet no schedule

    expression = " ".join(text.split())
    if not (_CRON.fullmatch(expression) and croniter.is_valid(expression)):
        raise ValueError('not a cron expression; write five fields, as in "0 6 * * *"')
    try:
        croniter(expression).get_next(datetime)
    except CroniterBadDateError:
        raise ValueError("this date never comes; check the day and the month") from None
    return expression


def _checked_time(text: str) -> str:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError('not a time of day; write hours and minutes, as in "03:00"')
    return text


def _checked_day(day: Any) -> Any:
    if day != "last" and not (type(day) is int and 1 <= day <= 31):
        raise ValueError("not a day of the month; write 1 to 31, or last")
    return day


class Start(Model):
    """What kind of run a trigger starts."""

    run: Literal["full", "incremental", "queue", "reconcile"] | None = None
    cleanup: bool = False
    repair: bool = False
    max: int | None = Field(None, ge=1)


class Schedule(Start):
    type: Literal["schedule"]
    every_minutes: int | None = Field(None, ge=1, le=100_000)
    every_hours: int | None = Field(None, ge=1, le=10_000)
    daily: bool = False
    weekly: Annotated[list[Weekday], BeforeValidator(as_list), Field(min_length=1)] = []
    monthly: Annotated[int | Literal["last"] | None, BeforeValidator(_checked_day)] = None
    cron: Annotated[Text, AfterValidator(_checked_cron)] | None = None
    at: Annotated[Text, AfterValidator(_checked_time)] | None = None

    @property
    def problem(self) -> tuple[str, str] | None:
        """What is wrong with the choice of options, and the fix."""
        forms = [form for form in _FORMS if getattr(self, form)]
        if not forms:
            return "the schedule does not say when", f"add one of {', '.join(_FORMS)}"
        if len(forms) > 1:
            return f"{' and '.join(forms)} exclude each other", "make a trigger of each"
        if self.at and (self.cron or self.interval):
            return f'"at" does not go with {forms[0]}', "remove it"
        if not (self.at or self.cron or self.interval):
            return '"at" is missing', 'add the time of day, as in "03:00"'
        return None

    @property
    def interval(self) -> timedelta | None:
        return timedelta(hours=self.every_hours or 0, minutes=self.every_minutes or 0) or None

    @property
    def expression(self) -> str:
        """Any form but an interval, as cron."""
        if self.cron:
            return self.cron
        hour, minute = map(int, (self.at or "0:00").split(":"))
        day = "L" if self.monthly == "last" else self.monthly or "*"
        weekdays = ",".join(
            str(number) for number, name in enumerate(get_args(Weekday)) if name in self.weekly
        )
        return f"{minute} {hour} {day} * {weekdays or '*'}"


class After(Start):
    type: Literal["after"]
    route: Text


class Event(Model):
    """What it names decides its mode: nothing, another `object`, or a `procedure`."""

    type: Literal["event"]
    operations: Annotated[list[Operation], BeforeValidator(as_list)] = []
    object: Text | None = None
    fetch_key: Annotated[list[Text], BeforeValidator(as_list)] = []  # a path for each part of the route's key
    when: Conditions = Field([], alias="if")
    procedure: Text | None = None

    @property
    def decides_alone(self) -> bool:
        """Whether the route's data filter is left out for its events."""
        return bool(self.object or self.procedure)


Trigger = Annotated[Schedule | After | Event, Field(discriminator="type")]
