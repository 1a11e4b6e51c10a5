"""Connections. Their text may hold `${NAME}` references, which are filled in only to connect."""

from typing import Annotated, Literal

from pydantic import Field

from waybill.config.conditions import Conditions
from waybill.config.model import AnyText, Model, Text

Secret = Annotated[Text, Field(repr=False)]


class BasicAuth(Model):
    type: Literal["basic"]
    username: Text
    password: Secret


class BearerAuth(Model):
    type: Literal["bearer"]
    token: Secret


class ApiKeyAuth(Model):
    type: Literal["api_key"]
    key: Secret
    name: Text = "X-API-Key"
    location: Literal["header", "query"] = Field("header", alias="in")


class OAuth2(Model):
    """The client credentials grant."""

    type: Literal["oauth2"]
    token_url: Text
    client_id: Text
    client_secret: Secret
    scope: Text | None = None
    send_as: Literal["body", "basic"] = "body"


Auth = Annotated[BasicAuth | BearerAuth | ApiKeyAuth | OAuth2, Field(discriminator="type")]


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


class HttpConnection(Model):
    url: Text
    concurrency: int = Field(4, ge=1, le=256)
    rate_limit: float | None = Field(None, gt=0)  # requests a second
    timeout: float = Field(60, gt=0, le=3600)
    settle: float | None = Field(None, ge=0, le=3600)  # how late a write may still commit; None: the timeout
    retries: int = Field(3, ge=0, le=20)
    ca_file: Text | None = None
    headers: dict[str, AnyText] = Field({}, repr=False)
    webhook_secret: Text | None = Field(None, repr=False)


class ServiceLayerConnection(HttpConnection):
    type: Literal["service_layer"]
    company: Text
    username: Text
    password: Secret
    page_size: int = Field(500, ge=1, le=10_000)
    webhook_url: Text | None = None  # where the ERP reaches /hooks/<connection>; Waybill then subscribes
    webhook_verify_certificate: bool = True
    outbox: bool = False  # for releases without webhooks, and for custom procedures
    outbox_interval: float = Field(2, ge=0.05, le=3600)


class ShopwareConnection(HttpConnection):
    type: Literal["shopware"]
    client_id: Text
    client_secret: Secret
    page_size: int = Field(500, ge=1, le=500)


class RestConnection(HttpConnection):
    type: Literal["rest"]
    concurrency: int = Field(8, ge=1, le=256)
    auth: Auth | None = None
    paging: Paging | None = None
    delta_token: DeltaToken | None = None
    # Left out while empty, because a blocked connection is known by a stored digest of its settings.
    success: Conditions = Field([], exclude_if=lambda conditions: not conditions)


Connection = Annotated[
    ServiceLayerConnection | ShopwareConnection | RestConnection, Field(discriminator="type")
]
