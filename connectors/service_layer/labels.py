"""What people in Business One call a record."""

from waybill.config.structure import RecordType
from waybill.connectors.service_layer.conventions import DOCUMENTS

_DOCUMENT = "{{DocNum}} {{CardName}} ({{NumAtCard}})"
_STANDARD = {
    "Items": "{{ItemCode}} {{ItemName}}",
    "BusinessPartners": "{{CardCode}} {{CardName}}, {{EmailAddress}}",
}
# Without $metadata, a field that the record lacks would fail the whole query. These have all three.
_MARKETING_DOCUMENTS = set(DOCUMENTS) - {
    "IncomingPayments",
    "VendorPayments",
    "StockTransfers",
    "InventoryTransferRequests",
}


def default_label(endpoint: str, record_type: RecordType | None) -> str:
    fields = record_type.fields if record_type else {}
    if endpoint in _STANDARD:
        return _STANDARD[endpoint]
    if endpoint in _MARKETING_DOCUMENTS or "DocNum" in fields:
        return _DOCUMENT
    names = sorted((name for name in fields if name.endswith(("Name", "Subject"))), key=len)
    return "{{key}} {{" + names[0] + "}}" if names and fields[names[0]].kind == "text" else ""
