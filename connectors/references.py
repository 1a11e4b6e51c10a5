"""What a field's value names: a record of another entity, in the same system."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple


class Referenced(NamedTuple):
    endpoint: str
    key: str  # the field of that record which holds the value
    names: tuple[str, ...]  # the fields by which people know it
    tax_rate: Callable[[Any], Decimal | int | None] = lambda _: None  # in percent, if the record is a tax
    any_record: str | None = None  # a value that stands for all of them
