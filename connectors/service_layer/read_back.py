"""How what a step has written to the Service Layer is read again."""

from typing import Any

from waybill.connectors.protocols import Conventions
from waybill.connectors.read_back import ReadBack, Row
from waybill.connectors.service_layer.rows import is_bundle_part, row_identity
from waybill.connectors.service_layer.values import is_stored_as
from waybill.mapping.values import read_time, read_truth


def service_layer_read_back(target: Conventions) -> ReadBack | str:
    if not target.key_fields:
        return "it calls an action" if target.action else f"the key of {target.entity} is not known"
    return ReadBack(
        "search",
        target.entity,
        target.key_fields,
        same=_same,
        row_key=row_identity,
        is_foreign=_is_foreign,
        has_types=True,
    )


def _same(ours: Any, theirs: Any) -> bool:
    if theirs in ("tYES", "tNO"):
        return read_truth(ours) == read_truth(theirs)
    if time := read_time(ours):
        return time == read_time(theirs)
    return is_stored_as(ours, theirs)


def _is_foreign(name: str, row: Row) -> bool:
    """The ERP has a row for each price list and warehouse."""
    return bool(row_identity(name)) or is_bundle_part(row)
