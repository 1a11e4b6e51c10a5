"""The records in the answer to a query."""

from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct, field

from waybill.config import json_codec
from waybill.config.errors import RunAborted
from waybill.connectors.protocols import Answer, Page

Record = TypeVar("Record")


class _Listing(Struct, Generic[Record]):
    value: list[Record]
    link: Any = field(default=None, name="@odata.nextLink")
    link_in_v1: Any = field(default=None, name="odata.nextLink")


def read_page(answer: Answer, first_fields: frozenset[str] | None = None) -> tuple[Page, bool]:
    """With whether another follows."""
    kind = Any if first_fields is None else json_codec.abridged(first_fields)
    try:
        listing = json_codec.decode(answer.body, _Listing[kind])  # type: ignore[valid-type]
        texts = () if first_fields is None else json_codec.decode(answer.body, _Listing[Raw]).value
    except ValueError:
        raise RunAborted("the answer is not a list of records") from None
    # Copies, or each waiting record would keep its whole page in memory.
    return Page(listing.value, texts=list(map(bytes, texts))), bool(listing.link or listing.link_in_v1)
