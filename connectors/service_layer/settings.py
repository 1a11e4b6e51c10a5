"""The options of a Service Layer connection."""

from typing import Literal

from pydantic import Field

from waybill.config.connections import HttpConnection, Secret
from waybill.config.model import Text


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
