"""Cuts a file's rows or records into pages."""

import pickle
from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeVar

from waybill.config.sizes import BATCH_BYTES

T = TypeVar("T")

PAGE = 2000
_SAMPLE = 10  # records that show how many fit a page


def in_pages(records: Iterator[T]) -> Iterator[list[T]]:
    first = list(islice(records, _SAMPLE))
    size = max(1, min(PAGE, BATCH_BYTES * len(first) // len(pickle.dumps(first))))
    records = chain(first, records)
    return iter(lambda: list(islice(records, size)), [])
