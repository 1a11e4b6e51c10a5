"""What people and refused logins have switched off. It outlasts restarts and activations."""

from waybill.state.database import Database
from waybill.state.rows import ConnectionHold


class Switches:
    def __init__(self, database: Database) -> None:
        self._db = database

    def holds(self) -> dict[str, ConnectionHold]:
        return {row[0]: ConnectionHold._make(row) for row in self._db.run("SELECT * FROM connection_holds")}

    def hold(self, connection: str, hold: ConnectionHold | None) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM connection_holds WHERE connection = ?", connection)
            self._db.append("connection_holds", [hold] if hold else [])

    def automated(self) -> set[str]:
        return {route for (route,) in self._db.run("SELECT route FROM automated_routes")}

    def automate(self, route_id: str, on: bool) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM automated_routes WHERE route = ?", route_id)
            self._db.append("automated_routes", [(route_id,)] if on else [])
