"""`type: corner_shop`"""

from typing import Literal

from waybill.config.connections import HttpConnection, Secret
from waybill.connectors.http_kind import HttpKind


class CornerShopConnection(HttpConnection):
    type: Literal["corner_shop"]
    access_code: Secret
    page_size: int = 100


class CornerShop(HttpKind[CornerShopConnection]):
    settings = CornerShopConnection

    def open(self, name, connection, root):
        from waybill_corner_shop.connector import CornerShopConnector  # validation needs no HTTP library

        return CornerShopConnector(name, connection, root)


KIND = CornerShop()
