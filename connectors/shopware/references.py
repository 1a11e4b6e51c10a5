"""Which entity an id in a Shopware record points to."""

import re
from typing import Any

from waybill.config.structure import RecordType, Structure
from waybill.connectors.references import Referenced

_NAMES = ("name", "iso", "isoCode", "technicalName", "salutationKey", "productNumber", "customerNumber")


def referenced_by(field: str, owner: RecordType | None, structure: Structure) -> Referenced | None:
    """By the association, or the one beside an id. In JSON, such as a price, the name must tell."""
    name = field.removesuffix("Id")
    association = owner.fields.get(name) if owner else None
    entity = association.type_name if association else re.sub("(?=[A-Z])", "_", name).lower()
    if (name == field and not association) or not (record_type := structure.record_type(entity)):
        return None
    names = tuple(one for one in _NAMES if one in record_type.fields)
    return Referenced(entity, "id", names, _tax_rate)


def _tax_rate(record: Any) -> Any:
    return record.get("taxRate")
