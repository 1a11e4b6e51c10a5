"""Changes to business objects, as the stored procedures and the webhooks describe them."""

from datetime import UTC, datetime
from enum import Enum
from typing import NamedTuple
from uuid import uuid4

from waybill.sandbox.wire import Record


class Operation(Enum):
    """Named as in a webhook; the value is the stored procedure's letter."""

    Created = "A"
    Updated = "U"
    Deleted = "D"
    Cancelled = "C"
    Closed = "L"


class BusinessObject(NamedTuple):
    number: int
    key_columns: dict[str, str]  # property to database column, in the database's order


BUSINESS_OBJECTS = {
    "BusinessPartners": BusinessObject(2, {"CardCode": "CardCode"}),
    "Items": BusinessObject(4, {"ItemCode": "ItemCode"}),
    "PriceLists": BusinessObject(6, {"PriceListNo": "ListNum"}),
    "SpecialPrices": BusinessObject(7, {"CardCode": "CardCode", "ItemCode": "ItemCode"}),
    "DeliveryNotes": BusinessObject(15, {"DocEntry": "DocEntry"}),
    "Orders": BusinessObject(17, {"DocEntry": "DocEntry"}),
    "Manufacturers": BusinessObject(43, {"Code": "FirmCode"}),
    "ItemGroups": BusinessObject(52, {"Number": "ItmsGrpCod"}),
    "Warehouses": BusinessObject(64, {"WarehouseCode": "WhsCode"}),
    "Drafts": BusinessObject(112, {"DocEntry": "DocEntry"}),
}


class Change(NamedTuple):
    entity_set: str
    operation: Operation
    record: Record

    @property
    def _key(self) -> Record:
        return {name: self.record[name] for name in BUSINESS_OBJECTS[self.entity_set].key_columns}

    @property
    def _key_text(self) -> str:
        return "\t".join(map(str, self._key.values()))

    def outbox_row(self, code: int) -> Record:
        business_object = BUSINESS_OBJECTS[self.entity_set]
        return {
            "Code": code,
            "Name": str(code),
            "U_Object": str(business_object.number),
            "U_Operation": self.operation.value,
            "U_KeyNames": "\t".join(business_object.key_columns.values()),
            "U_KeyValues": self._key_text,
        }

    def cloud_event(self, company: str) -> Record:
        return {
            "id": str(uuid4()),
            "specversion": "1.0",
            "source": f"/default/sap.b1/{company}",
            "type": f"sap.b1.{self.entity_set}.{self.operation.name}.v1",
            "subject": self._key_text,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "datacontenttype": "application/json",
            "data": self._key,
        }
