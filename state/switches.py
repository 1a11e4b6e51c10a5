"""What people and refused logins have switched off. It outlasts restarts and activations."""

import time
from collections.abc import Callable

from waybill.config.errors import RunAborted
from waybill.state.database import Database
from waybill.state.rows import ConnectionHold


class Switches:
    def __init__(self, database: Database, copied: str | None, routes: Callable[[], list[str]]) -> None:
        """In a copy every route is paused, for the reason `copied`, and its own switch stays as it was."""
        self._db, self._copied, self._routes = database, copied, routes

    def refuse_in_a_copy(self) -> None:
        if self._copied:
            raise RunAborted(self._copied)

    def holds(self) -> dict[str, ConnectionHold]:
        return {row[0]: ConnectionHold._make(row) for row in self._db.run("SELECT * FROM connection_holds")}

    def hold(self, connection: str, hold: ConnectionHold | None) -> None:
        """A block never replaces a pause, since a block can end by itself."""
        with self._db.transaction():
            present = self.holds().get(connection)
            if not (hold and present and present.kind == "paused"):
                self._db.replace("connection_holds", [hold] if hold else [], connection=connection)

    def pause(self, connection: str) -> None:
        self.hold(connection, ConnectionHold(connection, "paused", "paused on purpose", time.time(), ""))

    def lift(self, hold: ConnectionHold) -> None:
        """That one only, and not one that has taken its place."""
        key = {"connection": hold.connection, "settings_digest": hold.settings_digest}
        self._db.replace("connection_holds", [], **key)

    def automated(self) -> set[str]:
        return set(self.automated_since())

    def automated_since(self) -> dict[str, float]:
        return {} if self._copied else dict(self._db.remembered("SELECT route, since FROM automated_routes"))

    def pause_reasons(self) -> dict[str, str]:
        if self._copied:
            return dict.fromkeys(self._routes(), self._copied)
        return dict(self._db.run("SELECT route, reason FROM pause_reasons"))

    def automate(self, route_id: str, on: bool, reason: str | None = None) -> None:
        """A `reason` is for a pause that no person asked for. It stays until the route is resumed."""
        if on:
            self.refuse_in_a_copy()
        with self._db.transaction():
            self._db.replace("automated_routes", [(route_id, time.time())] if on else [], route=route_id)
            if on or reason:
                self._db.replace("pause_reasons", [(route_id, reason)] if reason else [], route=route_id)
