"""The shop's documents, each with the revisions that paging and delta tokens need."""

from typing import NamedTuple

from waybill.sandbox.wire import Record


class Entry(NamedTuple):
    created: int
    changed: int
    document: Record


class Collection:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}  # in order of creation
        self.revision = 0
        self._last_id = 1000

    def put(self, key: str, document: Record) -> bool:
        """Tells whether the key is new."""
        self.revision += 1
        old = self.entries.get(key)
        self.entries[key] = Entry(old.created if old else self.revision, self.revision, document)
        return old is None

    def new_id(self) -> int:
        self._last_id += 1
        while str(self._last_id) in self.entries:
            self._last_id += 1
        return self._last_id
