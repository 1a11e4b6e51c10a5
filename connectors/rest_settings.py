"""The options of a REST connection."""

from typing import Annotated, Literal

from pydantic import Field

from waybill.config.conditions import Conditions
from waybill.config.connections import Auth, HttpConnection
from waybill.config.model import Model, Text


class NoPaging(Model):
    """Says that one answer is the whole list, whatever it seems to hint at."""

    type: Literal["none"]


class Paged(Model):
    # Where an answer states the length of the whole list; None: under a usual name.
    total: Text | Literal[False] | None = Field(None, exclude_if=lambda total: total is None)


class NextLinkPaging(Paged):
    type: Literal["next_link"]
    path: Text


class LinkHeaderPaging(Paged):
    type: Literal["link_header"]


class CursorPaging(Paged):
    type: Literal["cursor"]
    path: Text
    param: Text = "cursor"
    size_param: Text | None = Field(None, exclude_if=lambda name: name is None)
    size: int = Field(100, ge=1, exclude_if=lambda size: size == 100)


class PageNumberPaging(Paged):
    type: Literal["page"]
    param: Text = "page"
    first: int = 1
    size_param: Text | None = None
    size: int = Field(100, ge=1)


class OffsetPaging(Paged):
    type: Literal["offset"]
    param: Text = "offset"
    size_param: Text | None = "limit"
    size: int = Field(100, ge=1)


Paging = Annotated[
    NoPaging | NextLinkPaging | LinkHeaderPaging | CursorPaging | PageNumberPaging | OffsetPaging,
    Field(discriminator="type"),
]


class DeltaToken(Model):
    param: Text
    path: Text


class RestConnection(HttpConnection):
    type: Literal["rest"]
    concurrency: int = Field(8, ge=1, le=256)
    auth: Auth | None = None
    paging: Paging | None = None
    delta_token: DeltaToken | None = None
    # Left out while empty, because a blocked connection is known by a stored digest of its settings.
    success: Conditions = Field([], exclude_if=lambda conditions: not conditions)
