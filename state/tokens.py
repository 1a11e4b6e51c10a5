"""The service's tokens, by their hashes."""

from dataclasses import astuple

from waybill.state.database import Database
from waybill.state.rows import Rights


class Tokens:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[Rights]:
        return [Rights(*row[1:]) for row in self._db.run("SELECT * FROM tokens ORDER BY name")]

    def find(self, digest: str) -> Rights | None:
        rows = self._db.run("SELECT * FROM tokens WHERE digest = ?", digest)
        return Rights(*rows[0][1:]) if rows else None

    def add(self, digest: str, rights: Rights) -> None:
        self._db.append("tokens", [(digest, *astuple(rights))])

    def digests(self) -> list[str]:
        return self._db.column("SELECT digest FROM tokens")

    def keep_only(self, digests: list[str]) -> None:
        self._db.run("DELETE FROM tokens WHERE digest NOT IN (SELECT unnest(?::VARCHAR[]))", digests)

    def remove(self, name: str) -> None:
        self._db.run("DELETE FROM tokens WHERE name = ?", name)
