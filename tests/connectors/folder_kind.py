"""A kind without HTTP: a folder with a JSON file for each record."""

from typing import Literal

from waybill.config import json_codec
from waybill.config.connections import Connection
from waybill.config.errors import RecordNotFound, TryLater
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Answer, Connector, Page, Reply
from waybill.delivery.outcomes import Applied, NotApplied

DONE = Reply(Applied(may_land_late=False), Answer(204, {}, b""))


class FolderConnection(Connection):
    type: Literal["folder"]


class FolderConnector(Connector):
    concurrency, refused = 1, False

    def __init__(self, folder):
        self.folder = folder

    async def scan(self, query):
        files = sorted(self._at(query.endpoint).iterdir())
        yield Page([json_codec.decode(file.read_bytes()) for file in files])

    async def fetch_one(self, query, path):
        if not self._at(path).exists():
            raise RecordNotFound(f"there is no file {path}")
        return json_codec.decode(self._at(path).read_bytes())

    async def deliver(self, changes, bulk):
        if not self.folder.is_dir():
            return [Reply(NotApplied("away", "the folder is missing"), None)] * len(changes)
        for change in changes:
            file = self._at(change.path)
            file.unlink(missing_ok=True) if change.method == "DELETE" else file.write_bytes(change.body)
        return [DONE] * len(changes)

    async def preview(self, change):
        return DONE

    def redact(self, text, *, shortest=1):
        return text

    def _at(self, path):
        if not self.folder.is_dir():
            raise TryLater("the folder is missing", maybe_applied=False, outage=True)
        return self.folder / path


class Folder(Kind):
    settings = FolderConnection

    def open(self, name, connection, root):
        return FolderConnector(root / connection.url)


KIND = Folder()
