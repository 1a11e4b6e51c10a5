"""How much is held at a time, in bytes of JSON."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

MAX_RECORD_BYTES = 20_000_000  # an order of 3,000 lines, with every field that the ERP has
BATCH_BYTES = 5_000_000


def within_batch_bytes(items: list[T], sizes: Sequence[int]) -> Iterator[list[T]]:
    """The items in their order, in groups. One that is larger than a batch goes alone."""
    start, total = 0, 0
    for index, size in enumerate(sizes if sum(sizes) > BATCH_BYTES else ()):
        if total and total + size > BATCH_BYTES:
            yield items[start:index]
            start, total = index, 0
        total += size
    yield items[start:]


def too_large(what: str, size: int) -> str:
    return f"{what} has {size / 1e6:,.1f} MB, and the limit for one record is {MAX_RECORD_BYTES // 10**6} MB"
