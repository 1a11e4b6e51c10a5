"""What people in the shop call a record."""

from waybill.config.structure import RecordType
from waybill.connectors.shopware.schema import entity_name

_STANDARD = {
    "order": (
        "{{orderNumber}} {{orderCustomer.firstName}} {{orderCustomer.lastName}}, "
        "{{orderCustomer.company}}, {{orderCustomer.email}}"
    ),
    "customer": "{{customerNumber}} {{firstName}} {{lastName}}, {{company}}, {{email}}",
    "product": "{{productNumber}} {{name}}",
}


def default_label(endpoint: str, record_type: RecordType | None) -> str:
    names = [
        name for name in ("name", "title", "label", "email") if not record_type or name in record_type.fields
    ]
    return _STANDARD.get(entity_name(endpoint)) or ("{{" + names[0] + "}}" if names else "")
