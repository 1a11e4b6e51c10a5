"""What people and refused logins have switched off. It outlasts restarts and activations."""

import time

from waybill.state.database import Database
from waybill.state.rows import ConnectionHold


class Switches:
    def __init__(self, database: Database) -> None:
        self._db = database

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
        return dict(self._db.remembered("SELECT route, since FROM automated_routes"))

    def pause_reasons(self) -> dict[str, str]:
        return dict(self._db.run("SELECT route, reason FROM pause_reasons"))

    def automate(self, route_id: str, on: bool, reason: str | None = None) -> None:
        """A `reason` is for a pause that no person asked for. It stays until the route is resumed."""
        with self._db.transaction():
            self._db.replace("automated_routes", [(route_id, time.time())] if on else [], route=route_id)
            if on or reason:
                self._db.replace("pause_reasons", [(route_id, reason)] if reason else [], route=route_id)
