"""The last record of each part of a route's list. If it drops out, the part may be cut or missing."""

from collections.abc import Iterable, Mapping

from waybill.state.database import Database

ANY_KEY = ""  # stands for a part with a row that may be any record


class ListEnds:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> dict[str, str]:
        """Each one's part, by its key."""
        return dict(self._db.run("SELECT record_key, part FROM list_ends"))

    def replace(self, ends: Mapping[str, str]) -> None:
        if self.all() != ends:
            with self._db.transaction():
                self._db.replace("list_ends", list(ends.items()))

    def doubt_about(self, dropouts: Iterable[str]) -> str | None:
        """Why these records may not have left at all."""
        ends = self.all()
        for key in dropouts if ends else ():
            if key in ends:
                return f'"{key}" was the last record of {ends[key]}, so that may be cut or missing'
            if ANY_KEY in ends:
                return f"{ends[ANY_KEY]} has a row that cannot be read"
        return None
