"""The connector for files: a reader and a writer on one folder."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from waybill.config.errors import RecordNotFound, RecordRejected, TryLater
from waybill.config.findings import Mistake
from waybill.config.redaction import redact
from waybill.config.structure import Structure
from waybill.connectors.files import limits
from waybill.connectors.files.folder import Folder, LocalFolder
from waybill.connectors.files.layout import Layout
from waybill.connectors.files.names import file_name, format_of
from waybill.connectors.files.reading import Reader, described
from waybill.connectors.files.settings import FilesConnection, SourceOptions, StepOptions
from waybill.connectors.files.writing import Writer
from waybill.connectors.listings import Listing, Part
from waybill.connectors.protocols import Bulk, Change, Page, Query, Reply


class FilesConnector:
    def __init__(self, name: str, connection: FilesConnection, root: Path) -> None:
        self.concurrency, self._name = connection.concurrency, name
        self._secrets = list(
            filter(None, [connection.password, connection.private_key, connection.passphrase])
        )
        self._folder: Folder
        if connection.is_sftp:
            from waybill.connectors.files.sftp import SftpFolder  # slow to import

            self._folder = SftpFolder(name, connection, root)
        else:
            self._folder = LocalFolder(root, connection.url)
        self._reader, self._writer = Reader(self._folder, connection.quiet), Writer(name, self._folder)

    @property
    def refused(self) -> bool:
        return self._folder.refusal is not None

    async def structure(self) -> Structure | None:
        return None

    async def highest(self, query: Query, field: str) -> Any:
        return None

    async def scan(self, query: Query) -> AsyncIterator[Page]:
        with self._reaching():
            if query.listing:
                async for page in self._reader.scan(query, query.listing.options):
                    yield page
            elif query.options:  # the list that a step keeps
                yield Page(await self._written(query.endpoint, query.options) or [])
            elif not self._folder.is_ours:  # `waybill check`, for a step
                await self._folder.entries("")
                yield Page([])

    async def fetch_one(self, query: Query, path: str) -> Any:
        with self._reaching():
            if (documents := await self._written(path, query.options)) is None:
                raise RecordNotFound(f"there is no file {file_name(path)}")
        return documents[0] if len(documents) == 1 else documents

    async def deliver(self, changes: Sequence[Change], bulk: Bulk | None) -> list[Reply]:
        files = [changes] if bulk else [[change] for change in changes]
        return [reply for shared in files for reply in await self._writer.deliver(shared)]

    async def preview(self, change: Change) -> Reply:
        return await self._writer.preview(change)

    async def archive(self, listing: Listing, parts: Sequence[Part]) -> None:
        options: SourceOptions = listing.options
        with self._reaching():
            await self._reader.archive(options, parts)

    async def stage(self, changes: Sequence[Change]) -> list[Reply | None]:
        return await self._writer.stage(changes)

    async def has_list(self, path: str, options: Layout, keys: Sequence[str]) -> bool:
        with self._reaching():
            if (there := await self._writer.current(path)) and keys:
                with suppress(Mistake):  # the next write names it
                    async with self._folder.reading(there) as file:
                        return await asyncio.to_thread(options.has_keys, file, keys)
            return there is not None

    async def areas(self) -> list[str]:
        with self._reaching():
            return await self._writer.areas()

    async def withdraw(self, area: str) -> Collection[range] | None:
        with self._reaching():
            return await self._writer.withdraw(area)

    async def clear(self, area: str) -> None:
        with self._reaching():
            await self._writer.clear(area)

    def redact(self, text: str, *, shortest: int = 1) -> str:
        return redact(text, self._secrets, shortest)

    async def aclose(self) -> None:
        await self._folder.aclose()

    async def _written(self, path: str, layout: Layout | None) -> list[Any] | None:
        """The documents in a step's file. None if the folder is there, and the file is not."""
        name = file_name(path)
        if not (entry := await self._folder.entry(name)):
            await self._folder.entries("")
            return None
        layout = layout or Layout(format_of(name) or "json", StepOptions())
        try:
            limits.check_size(entry.size, limits.FILE_BYTES["json"])
            async with self._folder.reading(entry) as file:
                return await asyncio.to_thread(layout.documents, file)
        except Mistake as mistake:
            raise RecordRejected(described(name, mistake)) from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            why = "the folder is missing" if isinstance(error, FileNotFoundError) else error.strerror
            raise TryLater(f'"{self._name}" fails: {why}', maybe_applied=False, outage=True) from None
