"""When a value that the Service Layer holds is the one that we sent."""

import re
from decimal import Decimal
from typing import Any

DAY = re.compile(r"(\d{4}-\d\d-\d\d)(T00:00:00Z)?")
_PLACES = range(2, 7)  # the ERP rounds what it is sent to the company's decimal places


def is_stored_as(ours: Any, theirs: Any) -> bool:
    return same(ours, theirs, rounded=True)


def holds(theirs: Any, ours: Any) -> bool:
    """Whether they have all of our values, row by row."""
    if isinstance(ours, list):
        return isinstance(theirs, list) and len(theirs) == len(ours) and all(map(holds, theirs, ours))
    if isinstance(ours, dict):
        return isinstance(theirs, dict) and all(holds(theirs.get(name), ours[name]) for name in ours)
    return is_stored_as(ours, theirs)


def same(ours: Any, theirs: Any, *, rounded: bool = False) -> bool:
    if isinstance(ours, str) and isinstance(theirs, str) and (day := DAY.fullmatch(theirs)):
        return ours.partition("T")[0] == day[1]  # a date field keeps no time
    ours, theirs = _plain(ours), _plain(theirs)
    if isinstance(ours, Decimal) and isinstance(theirs, Decimal):
        return ours == theirs or (rounded and abs(ours - theirs) <= _rounding_error(theirs))
    return str(ours) == str(theirs)


def _rounding_error(stored: Decimal) -> Decimal:
    """A value that shows three places was not rounded to two."""
    places = next((one for one in _PLACES if stored.scaleb(one) == int(stored.scaleb(one))), _PLACES[-1])
    return Decimal("0.5").scaleb(-places)


def _plain(value: Any) -> Any:
    """Without the differences that the server's own spelling makes."""
    if isinstance(value, bool):
        return "tYES" if value else "tNO"
    if isinstance(value, int):
        return Decimal(value)
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else value
