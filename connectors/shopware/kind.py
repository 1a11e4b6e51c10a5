"""`type: shopware`: the Admin API of Shopware 6."""

from pathlib import Path
from typing import Any

from waybill.config.errors import WaybillError
from waybill.config.route import Step
from waybill.config.structure import RecordType, Structure
from waybill.connectors.http_kind import HttpKind
from waybill.connectors.notices import Notice
from waybill.connectors.protocols import Connector, Conventions, Problem
from waybill.connectors.read_back import ReadBack
from waybill.connectors.references import Referenced
from waybill.connectors.shopware.conventions import shopware_conventions
from waybill.connectors.shopware.errors import TooOld
from waybill.connectors.shopware.events import webhook_notices
from waybill.connectors.shopware.labels import default_label
from waybill.connectors.shopware.read_back import shopware_read_back
from waybill.connectors.shopware.references import referenced_by
from waybill.connectors.shopware.settings import ShopwareConnection


class Shopware(HttpKind[ShopwareConnection]):
    settings = ShopwareConnection
    structure_from = "_info/entity-schema.json"
    creation_dates = ("createdAt",)
    change_dates = ("updatedAt",)
    document_dates = ("orderDateTime",)
    total_fields = ("amountTotal",)
    watches_rows = True
    signature_header = "shopware-shop-signature"
    url_fix = "give the shop's own address, without /admin or a language"

    def open(self, name: str, connection: ShopwareConnection, root: Path) -> Connector:
        from waybill.connectors.shopware.connector import ShopwareConnector

        return ShopwareConnector(name, connection, root)

    def endpoint(self, text: str) -> str:
        return text.rstrip("/")

    def label(self, endpoint: str, record_type: RecordType | None) -> str:
        return default_label(endpoint, record_type)

    def conventions(self, step: Step, structure: Structure | None) -> Conventions:
        return shopware_conventions(step, structure)

    def read_back(self, step: Step, target: Conventions) -> ReadBack | str:
        return shopware_read_back(step, target)

    async def diagnose(
        self, name: str, connection: ShopwareConnection, root: Path, error: WaybillError
    ) -> Problem | None:
        if isinstance(error, TooOld):
            return Problem("too_old", str(error), "update the shop")
        return await super().diagnose(name, connection, root, error)

    def referenced_by(self, field: str, owner: RecordType | None, structure: Structure) -> Referenced | None:
        return referenced_by(field, owner, structure)

    def notices(self, entry: dict[str, Any]) -> list[Notice] | None:
        return webhook_notices(entry)

    def probe(self, connection: ShopwareConnection) -> str:
        return connection.url.rstrip("/").removesuffix("/api") + "/api/_info/version"


KIND = Shopware()
