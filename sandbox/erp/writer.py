"""Writes that come over HTTP: unlike those of the Python API, they must pass the business rules."""

from collections.abc import Callable
from dataclasses import dataclass

from waybill.sandbox.erp import documents
from waybill.sandbox.erp.database import CREATION_STAMPS, Database
from waybill.sandbox.erp.errors import ErpError, invalid_data, unsupported_action
from waybill.sandbox.erp.events import BUSINESS_OBJECTS, Operation
from waybill.sandbox.erp.model import Structure
from waybill.sandbox.erp.patching import Member, patched_members
from waybill.sandbox.erp.schema import BUSINESS_PARTNER, DOCUMENT, DOCUMENT_TYPES, ENTITY_SETS
from waybill.sandbox.erp.values import check_lengths, checked, completed
from waybill.sandbox.wire import Record, exact_copy

READ_ONLY = {
    *CREATION_STAMPS,
    *documents.COMPUTED,
    *documents.STATUSES,
    "DataVersion",
    "QuantityOnStock",
    "State",
}


@dataclass
class Writer:
    database: Database
    reject: Callable[[str, Record], str | None] | None
    needs_approval: Callable[[Record], bool] | None

    def create(self, entity_set: str, sent: Record) -> tuple[str, Record]:
        """The new record and the set that holds it, which is Drafts if it awaits approval."""
        structure = ENTITY_SETS[entity_set]
        values = self.applied(entity_set, {}, sent, replace=False)
        if structure is BUSINESS_PARTNER:
            values["CardCode"] = self._new_partner_code(values)
        if structure is DOCUMENT:
            values["DocObjectCode"] = DOCUMENT_TYPES[entity_set]
        self._allow_veto(entity_set, values)
        if structure is DOCUMENT and self.needs_approval and self.needs_approval(_preview(structure, values)):
            return "Drafts", self.database.insert("Drafts", values | {"AuthorizationStatus": "dasPending"})
        return entity_set, self.database.insert(entity_set, values)

    def patch(self, entity_set: str, old: Record, sent: Record, *, replace: bool) -> None:
        values = self.applied(entity_set, old, sent, replace=replace)
        self._allow_veto(entity_set, values)
        self._update(entity_set, old, {name: value for name, value in values.items() if value != old[name]})

    def delete(self, entity_set: str, record: Record) -> None:
        if ENTITY_SETS[entity_set] is DOCUMENT:
            raise unsupported_action()
        self.database.delete(entity_set, self.database.tables[entity_set].key_of(record))

    def finish(self, entity_set: str, document: Record, *, cancel: bool) -> None:
        if entity_set not in DOCUMENT_TYPES:
            raise unsupported_action()
        changes = documents.finished(document, cancel=cancel)
        self._allow_veto(entity_set, document | changes)
        self._update(entity_set, document, changes, Operation.Cancelled if cancel else Operation.Closed)

    def approve(self, number: int) -> Record:
        draft = self.database.existing("Drafts", (number,))
        if draft["AuthorizationStatus"] != "dasPending":
            raise invalid_data(f"Draft {number} does not await approval")
        entity_set = next(name for name, code in DOCUMENT_TYPES.items() if code == draft["DocObjectCode"])
        own = {"DocEntry", "DocNum", "DataVersion", *CREATION_STAMPS}
        values = {name: value for name, value in draft.items() if name not in own}
        generated = {"AuthorizationStatus": "dasGenerated"}
        self._update("Drafts", draft, generated | {"DocumentStatus": documents.CLOSED})
        return self.database.insert(entity_set, values | generated)

    def _update(
        self, entity_set: str, old: Record, changes: Record, operation: Operation = Operation.Updated
    ) -> None:
        key = self.database.tables[entity_set].key_of(old)
        self.database.update(entity_set, key, changes, operation=operation)

    def applied(self, entity_set: str, old: Record, sent: Record, *, replace: bool) -> Record:
        """The old record, which is empty for a POST, with what was sent worked in."""
        structure = ENTITY_SETS[entity_set]
        # Read-only properties and annotations are ignored without notice.
        ignored = READ_ONLY & structure.properties.keys()
        values = checked(
            structure,
            {name: value for name, value in sent.items() if name not in ignored and "odata." not in name},
        )
        check_lengths(structure, values)
        record = old | values
        members: dict[str, list[Member]] = {}
        for name, kind in structure.properties.items():
            if isinstance(kind, Structure) and kind.single:
                record[name] = old.get(name, {}) | values.get(name, {})
            elif isinstance(kind, Structure):
                stored, changes = old.get(name, []), values.get(name, [])
                members[name] = patched_members(kind, stored, changes, replace=replace and name in values)
                record[name] = [member.old | member.change for member in members[name]]
        if structure is not DOCUMENT:
            return record
        documents.check_closing_stands_alone(values, members["DocumentLines"])
        return documents.booked(self.database, entity_set, old, record, members["DocumentLines"])

    def _new_partner_code(self, partner: Record) -> str | None:
        code: str | None = partner.get("CardCode")
        if not code and partner.get("Series") is not None:
            prefix = "V" if partner.get("CardType") == "cSupplier" else "C"
            codes = (f"{prefix}{number}" for number in self.database.series_numbers)
            return next(each for each in codes if self.database.find("BusinessPartners", each) is None)
        if self.database.find("BusinessPartners", code) is not None:
            raise ErpError(400, -10, f"1320000140 - Business partner code '{code}' already assigned")
        return code

    def _allow_veto(self, entity_set: str, values: Record) -> None:
        if self.reject is None or entity_set not in BUSINESS_OBJECTS:
            return
        if reason := self.reject(entity_set, _preview(ENTITY_SETS[entity_set], values)):
            raise invalid_data(reason)


def _preview(structure: Structure, values: Record) -> Record:
    return dict(exact_copy(completed(structure, checked(structure, values))))
