"""The company's tables, and the rules for changing them."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from waybill.sandbox.erp.errors import ErpError
from waybill.sandbox.erp.model import Key, Scalar, Structure
from waybill.sandbox.erp.schema import ADDRESS, DOCUMENT, ENTITY_SETS
from waybill.sandbox.erp.table import Table
from waybill.sandbox.erp.values import checked, completed, merged_members
from waybill.sandbox.wire import Record

CHANGE_STAMPS = ("UpdateDate", "UpdateTime")
CREATION_STAMPS = ("CreateDate", "CreateTime", "CreationDate", *CHANGE_STAMPS)
FIRST_DOCUMENT_NUMBER = 10_000
KEY_LENGTHS = {"ItemCode": 50, "CardCode": 15, "WarehouseCode": 8}


class Database:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.tables = {name: Table(structure) for name, structure in ENTITY_SETS.items()}
        self.case_sensitive = True
        self.clock = clock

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
                raise ErpError(400, -5002, f"Code undefined  [{name}]")
            if name in KEY_LENGTHS and len(record[name]) > KEY_LENGTHS[name]:
                raise ErpError(400, -5002, f"Value too long in property '{name}' of '{structure.name}'")
        if table.get(table.key_of(record), self.case_sensitive) is not None:
            raise ErpError(400, -2035, "This entry already exists in the following tables (ODBC -2035)")
        if structure is DOCUMENT and record["DocNum"] is None:
            record["DocNum"] = FIRST_DOCUMENT_NUMBER + record["DocEntry"]
        return _store(table, record)

    def update(
        self, entity_set: str, key: Key, changes: Mapping[str, Any], *, merge: bool, stamp: bool
    ) -> Record:
        """With `merge`, the members of collections are changed one by one instead of replaced."""
        table, old = self.tables[entity_set], self.existing(entity_set, key)
        structure = table.structure
        values = {
            name: value for name, value in checked(structure, changes).items() if name not in structure.key
        }
        for name, kind in structure.properties.items():
            if merge and name in values and isinstance(kind, Structure):
                values[name] = merged_members(kind, old[name], values[name])
        stamps = self._stamps(structure, CHANGE_STAMPS) if stamp else {}
        version = _version(structure, (old.get("DataVersion") or 0) + 1)
        return _store(table, completed(structure, old | stamps | version | values))

    def _stamps(self, structure: Structure, names: tuple[str, ...]) -> Record:
        now = self.clock()
        forms = {Scalar.DATE: f"{now:%Y-%m-%d}", Scalar.TIME: f"{now:%H:%M:%S}"}
        kinds = structure.properties
        return {name: forms[kind] for name in names if isinstance(kind := kinds.get(name), Scalar)}


def _version(structure: Structure, number: int) -> Record:
    return {"DataVersion": number} if "DataVersion" in structure.properties else {}


def _store(table: Table, record: Record) -> Record:
    if ADDRESS in table.structure.properties.values():
        addresses = record["BPAddresses"]
        if len({(address["AddressName"], address["AddressType"]) for address in addresses}) < len(addresses):
            raise ErpError(400, -2035, "This address already exists (ODBC -2035)")
        record["BPAddresses"] = [address | {"BPCode": record["CardCode"]} for address in addresses]
    table.put(record)
    return record
