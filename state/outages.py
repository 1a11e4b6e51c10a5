"""The systems that take no writes just now, so that a new process knows of them too."""

import time
from typing import NamedTuple

from waybill.state.database import Database

_KEPT_SECONDS = 86_400  # without another try, nothing shows that it lasts
_LONGEST_PAUSE_SECONDS = 60


class Outage(NamedTuple):
    since: float
    tried_at: float
    reason: str

    @property
    def pause(self) -> float:
        """From now until the next probe. It grows with the outage."""
        waited = time.time() - self.tried_at
        return min(1 + self.tried_at - self.since, _LONGEST_PAUSE_SECONDS) - waited if waited >= 0 else 0


class Outages:
    def __init__(self, database: Database) -> None:
        self._db = database

    def by_connection(self) -> dict[str, Outage]:
        return {connection: outage for connection, _, outage in self._all()}

    def unended(self) -> dict[str, Outage]:
        """Also those that nothing has tried for too long to say that they last."""
        return {connection: outage for connection, _, outage in self._stored()}

    def of_system(self, system: str) -> Outage | None:
        return next((outage for _, other, outage in self._all() if other == system), None)

    def note(self, connection: str, system: str, outage: Outage | None) -> None:
        ours = [row for row in self._stored() if connection == row[0] or system == row[1]]
        if ours != ([(connection, system, outage)] if outage else []):
            with self._db.transaction():
                self._db.run("DELETE FROM outages WHERE connection = ? OR system = ?", connection, system)
                self._db.append("outages", [(connection, system, *outage)] if outage else [])

    def _all(self) -> list[tuple[str, str, Outage]]:
        return [row for row in self._stored() if row[2].tried_at > time.time() - _KEPT_SECONDS]

    def _stored(self) -> list[tuple[str, str, Outage]]:
        return [(row[0], row[1], Outage(*row[2:])) for row in self._db.remembered("SELECT * FROM outages")]
