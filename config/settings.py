"""waybill.yaml: the company's settings and its connections."""

import re
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from waybill.config.connections import AnyConnection
from waybill.config.findings import closest
from waybill.config.model import AnyText, Model, Text, as_list
from waybill.config.secrets import REFERENCE


def _checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'no time zone "{name}"; {_zone_meant(name)}') from None
    return name


def _zone_meant(name: str) -> str:
    """Windows has names of its own, and shows a list of cities."""
    from babel.core import get_global  # slow to import

    zones = {zone.lower(): zone for zone in sorted(available_timezones(), reverse=True)}
    by_city = {zone.rpartition("/")[2].replace("_", " "): zones[zone] for zone in zones if "/" in zone}
    windows = {key.lower(): zone for key, zone in get_global("windows_zone_mapping").items()}
    places = [part.strip() for part in re.split(r"[,)/]", name.lower())]
    meant = windows.get(name.lower()) or next((by_city[one] for one in places if one in by_city), None)
    meant = meant or (closest(name, zones.values()) if "/" in name else None)
    return f'did you mean "{meant}"?' if meant else "write a region and a city, as in Europe/Berlin"


def _checked_block(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", name):
        raise ValueError("not a Prefect block; write its type and name, as in slack-webhook/operations")
    return name


def _checked_address(address: str) -> str:
    if not re.fullmatch(r"[\w.%+'=-]+@[\w.-]+", address, re.ASCII):
        raise ValueError("not an e-mail address; write one for each entry, as in it@example.com")
    return address


def _checked_reference(text: str) -> str:
    """So that no snapshot holds the secret."""
    if not REFERENCE.fullmatch(text):
        raise ValueError("this is a secret; write ${NAME} here, and set NAME in .env")
    return text


class Separators(Model):
    decimal: Literal[".", ","] = "."
    thousands: AnyText = ""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError("the two separators are the same; change one")
        return self


MailAddress = Annotated[Text, AfterValidator(_checked_address)]
SecretReference = Annotated[Text, AfterValidator(_checked_reference)]


class Email(Model):
    host: Text
    port: int | None = Field(None, ge=1, le=65_535)  # None: the usual one for `security`
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: Text | None = None
    username: Text | None = None
    password: SecretReference | None = None
    sender: MailAddress = Field(alias="from")
    to: Annotated[list[MailAddress], Field(min_length=1), BeforeValidator(as_list)]

    @model_validator(mode="after")
    def _login_is_whole_and_safe(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("a login needs both `username` and `password`; add the other")
        if self.password and self.security == "none":
            raise ValueError("the password would travel unencrypted; set `security` to starttls or tls")
        return self


class Alerts(Model):
    email: Email | None = None
    chat: Annotated[list[SecretReference], BeforeValidator(as_list)] = []  # Apprise URLs
    notify: Annotated[list[Annotated[Text, AfterValidator(_checked_block)]], BeforeValidator(as_list)] = []
    no_success_hours: float | None = Field(24, gt=0)
    patience_minutes: float = Field(5, ge=0, le=1440)  # for what may pass by itself


class Backups(Model):
    every_hours: float | None = Field(24, gt=0, le=8760)  # None: no schedule
    keep_days: int = Field(14, ge=1, le=36_500)
    folder: Text | None = None  # None: .waybill/backups


class Retention(Model):
    """At least two days, which the key figures compare. Payloads go with their history at the latest."""

    history_days: int = Field(90, ge=2, le=36_500)
    payload_days: int = Field(30, ge=2, le=36_500)


class Settings(Model):
    environment: Literal["Test", "Live", "Development"] | None = None
    timezone: Annotated[Text, AfterValidator(_checked_zone)] = "UTC"
    separators: Separators = Separators()
    alerts: Alerts = Alerts()
    backups: Backups = Backups()
    retention: Retention = Retention()
    connections: dict[str, AnyConnection] = {}
