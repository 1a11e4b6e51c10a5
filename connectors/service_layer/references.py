"""Which entity set a code in a Service Layer record points to. `$metadata` does not say so for rows."""

from datetime import UTC, datetime
from typing import Any

from waybill.config.structure import RecordType, Structure
from waybill.connectors.references import Referenced


def _present_rate(group: Any) -> Any:
    today = datetime.now(UTC).date().isoformat()
    lines = [
        (str(line.get("Effectivefrom"))[:10], line.get("Rate")) for line in group.get("VatGroups_Lines") or ()
    ]
    return max((line for line in lines if line[0] <= today), default=(None, None))[1]


_FIELDS = {
    Referenced("VatGroups", "Code", ("Name",), _present_rate): "VatGroup SalesVATGroup PurchaseVATGroup",
    Referenced("Items", "ItemCode", ("ItemName",)): "ItemCode",
    Referenced("ItemGroups", "Number", ("GroupName",)): "ItemsGroupCode",
    Referenced("BusinessPartners", "CardCode", ("CardName",)): "CardCode",
    Referenced("BusinessPartnerGroups", "Code", ("Name",)): "GroupCode",
    Referenced("Currencies", "Code", ("Name",), any_record="##"): "Currency DocCurrency",
    Referenced("Countries", "Code", ("Name",)): "Country BillToCountry ShipToCountry",
    Referenced("Warehouses", "WarehouseCode", ("WarehouseName",)): "WarehouseCode DefaultWarehouse",
    Referenced("PriceLists", "PriceListNo", ("PriceListName",)): "PriceList PriceListNum",
    Referenced("ShippingTypes", "Code", ("Name",)): "TransportationCode",
    Referenced(
        "PaymentTermsTypes", "GroupNumber", ("PaymentTermsGroupName",)
    ): "PaymentGroupCode PayTermsGrpCode",
    Referenced("BusinessPlaces", "BPLID", ("BPLName",)): "BPL_IDAssignedToInvoice",
}
_BY_FIELD = {field: referenced for referenced, fields in _FIELDS.items() for field in fields.split()}


def referenced_by(field: str, owner: RecordType | None, structure: Structure) -> Referenced | None:
    referenced = _BY_FIELD.get(field)
    record_type = structure.record_type(referenced.endpoint) if referenced else None
    return referenced if record_type and record_type is not owner else None  # not a record's own key
