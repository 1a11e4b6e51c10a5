"""The company's tables, and the rules for changing them."""

from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import count
from typing import Any

from waybill.sandbox.erp.errors import ErpError, invalid_data, too_long
from waybill.sandbox.erp.events import BUSINESS_OBJECTS, Change, Operation
from waybill.sandbox.erp.model import Key, Scalar, Structure
from waybill.sandbox.erp.schema import BUSINESS_PARTNER, DOCUMENT, DOCUMENT_TYPES, ENTITY_SETS
from waybill.sandbox.erp.table import Table
from waybill.sandbox.erp.values import checked, completed
from waybill.sandbox.wire import Record

CHANGE_STAMPS = ("UpdateDate", "UpdateTime")
CREATION_STAMPS = ("CreateDate", "CreateTime", "CreationDate", *CHANGE_STAMPS)
FIRST_DOCUMENT_NUMBER = 10_000
KEY_LENGTHS = {"ItemCode": 50, "CardCode": 15, "WarehouseCode": 8}


class Database:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.tables = {name: Table(structure) for name, structure in ENTITY_SETS.items()}
        self.case_sensitive = True
        self.branches: set[int] = set()
        self.tax_field = "VatGroup"  # of a document's line; TaxCode in a company without VAT groups
        self.clock = clock
        self.on_change: Callable[[Change], None] = lambda change: None
        self.series_numbers = count(20_001)
        self._contact_codes = count(1)

    def find(self, entity_set: str, key: str | int | None) -> Record | None:
        return self.tables[entity_set].get((key,), self.case_sensitive)

    def existing(self, entity_set: str, key: Key) -> Record:
        record = self.tables[entity_set].get(key, self.case_sensitive)
        if record is None:
            raise ErpError(404, -2028, f"Entity with value('{','.join(map(str, key))}') does not exist")
        return record

    def insert(self, entity_set: str, values: Mapping[str, Any]) -> Record:
        table = self.tables[entity_set]
        structure = table.structure
        stamps = self._stamps(structure, (*CREATION_STAMPS, "DocDate", "DocDueDate", "DocTime"))
        record = completed(structure, stamps | _version(structure, 1) | checked(structure, values))
        for name in structure.key:
            if record[name] is None and structure.properties[name] is Scalar.INTEGER:
                record[name] = table.next_number()
            if record[name] in (None, ""):
                raise invalid_data(f"Code undefined  [{name}]")
            if name in KEY_LENGTHS and len(record[name]) > KEY_LENGTHS[name]:
                raise too_long(name, structure.name)
        if table.get(table.key_of(record), self.case_sensitive) is not None:
            raise ErpError(400, -2035, "This entry already exists in the following tables (ODBC -2035)")
        if structure is DOCUMENT and record["DocNum"] is None:
            record["DocNum"] = FIRST_DOCUMENT_NUMBER + record["DocEntry"]
        if entity_set in DOCUMENT_TYPES:
            record["DocObjectCode"] = DOCUMENT_TYPES[entity_set]
        return self._store(entity_set, record, Operation.Created)

    def update(
        self,
        entity_set: str,
        key: Key,
        changes: Mapping[str, Any],
        *,
        stamp: bool = True,
        operation: Operation = Operation.Updated,
    ) -> Record:
        """A collection is replaced whole."""
        structure, old = ENTITY_SETS[entity_set], self.existing(entity_set, key)
        values = {
            name: value for name, value in checked(structure, changes).items() if name not in structure.key
        }
        stamps = self._stamps(structure, CHANGE_STAMPS) if stamp else {}
        version = _version(structure, (old.get("DataVersion") or 0) + 1)
        return self._store(entity_set, completed(structure, old | stamps | version | values), operation)

    def delete(self, entity_set: str, key: Key) -> None:
        record = self.existing(entity_set, key)
        self.tables[entity_set].remove(record)
        self._announce(Change(entity_set, Operation.Deleted, record))

    def _store(self, entity_set: str, record: Record, operation: Operation) -> Record:
        if ENTITY_SETS[entity_set] is BUSINESS_PARTNER:
            self._link_to_partner(record)
        self.tables[entity_set].put(record)
        self._announce(Change(entity_set, operation, record))
        return record

    def _announce(self, change: Change) -> None:
        if change.entity_set in BUSINESS_OBJECTS:
            self.on_change(change)

    def _link_to_partner(self, partner: Record) -> None:
        addresses, contacts = partner["BPAddresses"], partner["ContactEmployees"]
        if len({(address["AddressName"], address["AddressType"]) for address in addresses}) < len(addresses):
            raise ErpError(400, -2035, "This address already exists (ODBC -2035)")
        if len({contact["Name"] for contact in contacts}) < len(contacts):
            raise ErpError(400, -2035, "This contact person already exists (ODBC -2035)")
        for address in addresses:
            address["BPCode"] = partner["CardCode"]
        for contact in contacts:
            contact["CardCode"] = partner["CardCode"]
            contact["InternalCode"] = contact["InternalCode"] or next(self._contact_codes)

    def _stamps(self, structure: Structure, names: tuple[str, ...]) -> Record:
        now = self.clock()
        forms = {Scalar.DATE: f"{now:%Y-%m-%d}", Scalar.TIME: f"{now:%H:%M:%S}"}
        kinds = structure.properties
        return {name: forms[kind] for name in names if isinstance(kind := kinds.get(name), Scalar)}


def _version(structure: Structure, number: int) -> Record:
    return {"DataVersion": number} if "DataVersion" in structure.properties else {}
