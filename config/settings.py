"""waybill.yaml: the company's settings and its connections."""

import re
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from waybill.config.connections import AnyConnection
from waybill.config.findings import suggestion
from waybill.config.model import AnyText, Model, Text, as_list


def _checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'no time zone "{name}"; {suggestion(name, available_timezones())}') from None
    return name


def _checked_block(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", name):
        raise ValueError("not a Prefect block; write its type and name, as in slack-webhook/operations")
    return name


class Separators(Model):
    decimal: Literal[".", ","] = "."
    thousands: AnyText = ""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError("the two separators are the same; change one")
        return self


class Alerts(Model):
    notify: Annotated[list[Annotated[Text, AfterValidator(_checked_block)]], BeforeValidator(as_list)] = []
    no_success_hours: float | None = Field(24, gt=0)


class Retention(Model):
    """At least two days, which the key figures compare. Payloads go with their history at the latest."""

    history_days: int = Field(90, ge=2, le=36_500)
    payload_days: int = Field(30, ge=2, le=36_500)


class Settings(Model):
    environment: Literal["Test", "Live", "Development"] | None = None
    timezone: Annotated[Text, AfterValidator(_checked_zone)] = "UTC"
    separators: Separators = Separators()
    alerts: Alerts = Alerts()
    retention: Retention = Retention()
    connections: dict[str, AnyConnection] = {}
