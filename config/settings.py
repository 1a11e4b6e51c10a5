"""waybill.yaml: the company's settings and its connections."""

from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, model_validator

from waybill.config.connections import Connection
from waybill.config.findings import suggestion
from waybill.config.model import AnyText, Model, Text


def _checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'no time zone "{name}"; {suggestion(name, available_timezones())}') from None
    return name


class Separators(Model):
    decimal: Literal[".", ","] = "."
    thousands: AnyText = ""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError("the two separators are the same; change one")
        return self


class Settings(Model):
    environment: Literal["Test", "Live", "Development"] | None = None
    timezone: Annotated[Text, AfterValidator(_checked_zone)] = "UTC"
    separators: Separators = Separators()
    connections: dict[str, Connection] = {}
