"""How a step writes to the Service Layer: POST to create, PATCH to update, and keys by their type."""

import re
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from waybill.config.composite_keys import join_key, split_key
from waybill.config.errors import RecordRejected
from waybill.config.findings import suggestion
from waybill.config.route import Step
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.protocols import Answer, Conventions
from waybill.connectors.service_layer.odata import literal
from waybill.connectors.service_layer.rows import pair_rows

_PATH = re.compile(r"/?(?P<entity>\w+)(?P<record>\(.*\))?/?")
DOCUMENTS = [
    "Orders",
    "Quotations",
    "DeliveryNotes",
    "Returns",
    "ReturnRequest",
    "Invoices",
    "CreditNotes",
    "DownPayments",
    "Drafts",
    "PurchaseOrders",
    "PurchaseDeliveryNotes",
    "PurchaseInvoices",
    "PurchaseReturns",
    "PurchaseCreditNotes",
    "IncomingPayments",
    "VendorPayments",
    "InventoryGenEntries",
    "InventoryGenExits",
    "StockTransfers",
    "InventoryTransferRequests",
]
_DRAFTS = {
    **dict.fromkeys(["IncomingPayments", "VendorPayments"], "PaymentDrafts"),
    **dict.fromkeys(["StockTransfers", "InventoryTransferRequests"], "StockTransferDrafts"),
}
# For a server that gives no $metadata.
_STANDARD_KEYS = {
    "BusinessPartners": ("CardCode", FieldInfo("text")),
    "Items": ("ItemCode", FieldInfo("text")),
    **dict.fromkeys(DOCUMENTS, ("DocEntry", FieldInfo("integer"))),
}


def service_layer_conventions(step: Step, structure: Structure | None) -> Conventions:
    if step.bulk:
        return Conventions(problem="the Service Layer takes no bulk requests; remove `bulk`")
    path = _PATH.fullmatch(step.path)
    if not path:  # an action, such as Orders({{key}})/Close
        return Conventions(create_method="POST", update_method="PATCH", created_once=True, action=True)
    entity = path["entity"]
    record_type = structure.record_type(entity) if structure else None
    if structure and not record_type and "Service_" not in entity:
        return Conventions(problem=f'no entity set "{entity}"; {suggestion(entity, structure.sets)}')
    key = {name: record_type.fields[name] for name in record_type.key} if record_type else {}
    key = key or dict([_STANDARD_KEYS[entity]] if entity in _STANDARD_KEYS else [])
    if path["record"]:
        return Conventions(
            entity, record_type, tuple(key), "PATCH", "PATCH", needs_earlier=True, pair_rows=pair_rows
        )
    return Conventions(
        entity,
        record_type,
        tuple(key),
        create_method="POST",
        update_method="PATCH",
        address=partial(_address, entity, RecordType(key)) if key else None,
        key_in_answer=partial(_key_in_answer, tuple(key)),
        created_once=not key or "DocEntry" in key,
        drafts=_DRAFTS.get(entity, "Drafts") if "DocEntry" in key and not entity.endswith("Drafts") else "",
        needs_earlier=True,
        pair_rows=pair_rows,
        action="Service_" in entity and not record_type,
        is_void=_is_cancelled,
        is_pending=lambda draft: draft.get("DocumentStatus") != "bost_Close",
        number_field="DocNum" if "DocEntry" in key else "",
        key_hint="a document's key is its DocEntry, not its DocNum" if "DocEntry" in key else "",
    )


def _address(entity: str, key_type: RecordType, key: str) -> str:
    fields = key_type.fields
    parts = split_key(key, len(fields))
    if parts is None:
        raise RecordRejected(f"a key of {entity} has {len(fields)} parts: {','.join(fields)}")
    values = [
        quote(literal(part, field), safe="'") for part, field in zip(parts, fields.values(), strict=True)
    ]
    named = [f"{name}={value}" for name, value in zip(fields, values, strict=True)]
    return f"{entity}({','.join(named if len(fields) > 1 else values)})"


def _key_in_answer(names: tuple[str, ...], answer: Answer) -> str | None:
    record = answer.json()
    if names and isinstance(record, dict) and all(record.get(name) is not None for name in names):
        return join_key([str(record[name]) for name in names])
    # With `Prefer: return-no-content` there is only the Location.
    single = re.search(r"\((?:'(.*)'|(-?\d+))\)$", unquote(answer.headers.get("Location", "")))
    return (single[2] or single[1].replace("''", "'")) if single else None


def _is_cancelled(record: Any) -> bool:
    """The cancelled document, and the one that cancels it."""
    return record.get("Cancelled") == "tYES" or record.get("CancelStatus") in ("csYes", "csCancellation")
