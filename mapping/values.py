"""JSON values: when one is empty, and how it reads as text, as yes and no, or as a date or time."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, tzinfo
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from waybill.config.errors import WaybillError
from waybill.config.json_codec import MAX_EXPONENT

Category = Literal["clarification", "review", "blocked"]
Message = dict[str, Any]
Getter = Callable[[Message], Any]

_SHOWN_CHARACTERS = 40
_SHOWN_ELEMENTS = 10
_TRUTHS = {
    **dict.fromkeys(["true", "1", "yes", "y", "tyes"], True),
    **dict.fromkeys(["false", "0", "no", "n", "tno"], False),
}
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}($|[T ][0-9]{2}:)")
_TIME = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?")


class RowError(Struct, frozen=True):
    target: str
    message: str
    category: Category = "clarification"


class MappingFailed(WaybillError):
    """A value cannot be computed for this record."""


class KeyAwaited(MappingFailed):
    """Another route has yet to record a key. Nobody need act: the record goes on once it has."""


def nothing(*_: Any) -> None:
    """Stands in for whatever could not be compiled; a finding has said why."""


def is_empty(value: Any) -> bool:
    return not value and (value is None or isinstance(value, str | list))


def is_number(value: Any) -> bool:
    return type(value) is int or type(value) is Decimal


def is_annotation(name: str) -> bool:
    """OData sends these beside the declared fields, whatever is selected."""
    return name.startswith(("@odata.", "odata."))


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int and value.bit_length() <= 64:
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if is_number(value):
        number = Decimal(value)
        if abs(number.adjusted()) > MAX_EXPONENT:
            raise MappingFailed("the number has too many digits to write out")
        return f"{number:f}"
    if value is None:
        return ""
    raise MappingFailed(f"expected a single value, found {describe(value)}")


def as_text(value: Any) -> str:
    """For text that people will read. Some systems answer false for a field that is empty."""
    if isinstance(value, bool):
        fix = "if it stands for an empty field, leave it out with `if` or `cases`, or else use to_text first"
        raise MappingFailed(f"the value is {to_text(value)}, which is not text; {fix}")
    return to_text(value)


def describe(value: Any) -> str:
    """A value for a message: short, and never the contents of a record."""
    if is_empty(value):
        return "an empty value"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    if not isinstance(value, str | int | Decimal):
        return f"a Python {type(value).__name__}"
    text = str(Decimal(value)) if is_number(value) else to_text(value)
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    return f'"{shown}"' if isinstance(value, str) else shown


def show(value: Any) -> str:
    """Like `describe`, but with the first elements of a list, and with true and false."""
    if isinstance(value, list) and value:
        return ", ".join(map(show, value[:_SHOWN_ELEMENTS])) + ", ..." * (len(value) > _SHOWN_ELEMENTS)
    return str(value).lower() if isinstance(value, bool) else describe(value)


def read_truth(value: Any) -> bool | None:
    if isinstance(value, str):
        return _TRUTHS.get(value.strip().lower())
    return bool(value) if isinstance(value, int | Decimal) and value in (0, 1) else None


def exact_copy(value: Any) -> Any:
    """A plain, unshared copy that holds JSON types only. A float is read by its `repr`, a date as ISO."""
    try:
        return _copy(value)
    except RecursionError:
        raise MappingFailed("the value is nested too deeply") from None


def _copy(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {to_text(name): _copy(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_copy(element) for element in value]
    if isinstance(value, date | time):
        return value.isoformat()
    number = Decimal(float.__repr__(value)) if isinstance(value, float) else value
    if isinstance(number, Decimal) and number.is_finite():
        return number
    raise MappingFailed(f"JSON cannot hold {describe(number)}")


def on_company_clock(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def read_moment(value: Any, zone: tzinfo) -> datetime | None:
    if not isinstance(value, str) or not _ISO_DATE.match(value):
        return None
    try:
        return on_company_clock(datetime.fromisoformat(value), zone)
    except (ValueError, OverflowError):
        return None


def without_z(value: Any, false_utc: bool) -> Any:
    """A time that ends in Z, spelt so that it reads the same wherever it comes from. Other values stay."""
    if isinstance(value, str) and value.endswith("Z") and _ISO_DATE.match(value):
        return value[:-1] if false_utc else f"{value[:-1]}+00:00"
    return value


def read_time(value: Any) -> str | None:
    """A time of day as HH:MM:SS, which sorts as text."""
    if not isinstance(value, str) or not _TIME.fullmatch(value):
        return None
    try:
        return time.fromisoformat(value if value[2] == ":" else f"0{value}").isoformat()
    except ValueError:
        return None
