"""How the records that a step has written are read again, and what the system makes of what it stores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Row = dict[str, Any]


@dataclass(frozen=True)
class ReadBack:
    """It needs nothing of a connector but `scan` and `fetch_one`."""

    # search: `scan` narrows the endpoint by `Query.alternatives`, so many keys take one request.
    # list: one `scan` of the endpoint gives all records.
    # single: `fetch_one` gives each record, at the path of its update.
    by: Literal["search", "list", "single"]
    endpoint: str = ""
    key: tuple[str, ...] = ()  # the fields that hold a record's key; empty: the step's own
    # Whether the system stores our value as theirs. Empty values, numbers and instants need no word.
    same: Callable[[Any, Any], bool] = lambda ours, theirs: False
    row_key: Callable[[str], tuple[str, ...]] = lambda _: ()  # by a list's name: what tells its rows apart
    # Whether a row that we did not send may stand in the list of this name.
    is_foreign: Callable[[str, Row], bool] = lambda name, row: False
    write_only: frozenset[str] = frozenset()  # the fields that it takes, and never gives back
    has_types: bool = False  # it gives no number as text, so "1.10" and "1.1" are two values
