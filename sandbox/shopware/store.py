"""The shop's tables, with indexes and transactions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import not_found
from waybill.sandbox.shopware.ids import id_of
from waybill.sandbox.shopware.model import Association
from waybill.sandbox.wire import Record

# The key under which a row keeps its values in languages other than the system's.
TRANSLATIONS = "_translations"

Index = defaultdict[object, dict[str, None]]


def collated(value: Any) -> Any:
    """A value as the database compares it: text without regard to case."""
    return value.casefold() if isinstance(value, str) else value


class Store:
    """Rows are replaced and never changed in place, so readers and the undo log can share them."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.tables: dict[str, dict[str, Record]] = {name: {} for name in ENTITIES}
        self._clock = clock
        self._indexes: dict[str, dict[str, Index]] = {name: {} for name in ENTITIES}
        self._counters: Counter[str] = Counter()
        self._undo: list[tuple[str, str, Record | None]] = []

    def now(self) -> datetime:
        return self._clock().astimezone(UTC)

    def count_up(self, counter: str) -> int:
        self._counters[counter] += 1
        return self._counters[counter]

    def new_id(self) -> str:
        """The same in every run, and in no order that a client could lean on."""
        return id_of(f"generated {self.count_up('ids')}")

    def get(self, entity: str, key: str) -> Record:
        if key not in self.tables[entity]:
            raise not_found(entity, key)
        return self.tables[entity][key]

    def where(self, entity: str, field: str, value: object) -> list[Record]:
        table = self.tables[entity]
        if field == "id":
            return [table[str(value)]] if value in table else []
        if field not in self._indexes[entity]:
            index = self._indexes[entity][field] = defaultdict(dict)
            for key, row in table.items():
                index[collated(row[field])][key] = None
        return [table[key] for key in self._indexes[entity][field].get(collated(value), ())]

    def related(self, row: Record, association: Association) -> list[Record]:
        if mapping := association.mapping:
            links = self.where(mapping.name, mapping.pair[0], row["id"])
            return [self.tables[association.entity][one[mapping.pair[1]]] for one in links]
        return self.where(association.entity, association.reference_field, row[association.local_field])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            for entity, key, row in reversed(self._undo):
                self._replace(entity, key, row)
            raise
        finally:
            self._undo.clear()

    def put(self, entity: str, key: str, row: Record | None) -> None:
        """Stores a row, or removes it for None."""
        self._undo.append((entity, key, self.tables[entity].get(key)))
        self._replace(entity, key, row)

    def _replace(self, entity: str, key: str, row: Record | None) -> None:
        table = self.tables[entity]
        for field, index in self._indexes[entity].items():
            if key in table:
                del index[collated(table[key][field])][key]
            if row is not None:
                index[collated(row[field])][key] = None
        if row is None:
            del table[key]
        else:
            table[key] = row
