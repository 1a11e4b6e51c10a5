"""When a route starts by itself."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from waybill.config.events import Event
from waybill.config.model import Model, Text


def _checked_cron(expression: str) -> str:
    from croniter import croniter  # slow to import, and most commands meet no schedule

    if not croniter.is_valid(expression):
        raise ValueError('not a cron expression; write five fields, as in "0 6 * * *"')
    return expression


class Schedule(Model):
    type: Literal["schedule"]
    cron: Annotated[Text, AfterValidator(_checked_cron)] | None = None
    weekly: list[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]] = []
    at: Text | None = None
    run: Literal["full", "incremental"] | None = None
    cleanup: bool = False


Trigger = Annotated[Schedule | Event, Field(discriminator="type")]
