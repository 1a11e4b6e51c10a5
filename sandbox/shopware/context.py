"""What one call may do, and how it sees the data."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE
from waybill.sandbox.shopware.model import Association, Entity
from waybill.sandbox.shopware.store import TRANSLATIONS, Store
from waybill.sandbox.wire import Record

Reject = Callable[[str, Record], str | None]


@dataclass(frozen=True, slots=True)
class Context:
    store: Store
    language: str = SYSTEM_LANGUAGE
    inheritance: bool = False
    missing_privileges: Collection[str] = ()
    reject: Reject | None = None

    def require(self, entity: Entity, operation: str) -> None:
        privilege = f"{entity.name}:{operation}"
        if privilege in self.missing_privileges:
            detail = f'{{"message":"Missing privilege","missingPrivileges":["{privilege}"]}}'
            raise ShopwareError(403, "FRAMEWORK__MISSING_PRIVILEGE_ERROR", detail)

    def resolved(self, entity: Entity, row: Record) -> Record:
        """A row with every gap filled: from the system language, and from a variant's parent if asked."""
        if self.language != SYSTEM_LANGUAGE:
            row = row | {name: value for name, value in self.own_texts(row).items() if value is not None}
        if self.inheritance and entity.name == "product" and row["parentId"]:
            parent = self.store.get("product", row["parentId"])
            parent = Context(self.store, self.language).resolved(entity, parent)
            gaps = [name for name, field in entity.fields.items() if field.inherited and row[name] is None]
            row = row | {name: parent[name] for name in gaps}
        return row

    def own_texts(self, row: Record) -> Record:
        """The translated values that exist in the language of this call."""
        return row if self.language == SYSTEM_LANGUAGE else row[TRANSLATIONS].get(self.language, {})

    def related(self, row: Record, association: Association) -> list[Record]:
        found = self.store.related(row, association)
        inherits = self.inheritance and association.name in ("prices", "visibilities") and row["parentId"]
        if inherits and not found:
            return self.store.related(self.store.get("product", row["parentId"]), association)
        return found
