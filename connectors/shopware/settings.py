"""The options of a Shopware connection."""

from typing import Literal

from pydantic import Field

from waybill.config.connections import HttpConnection, Secret
from waybill.config.model import Text


class ShopwareConnection(HttpConnection):
    type: Literal["shopware"]
    client_id: Text
    client_secret: Secret
    page_size: int = Field(500, ge=1, le=500)
