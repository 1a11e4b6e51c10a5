"""A folder, wherever it is. Paths are relative to it, with slashes, and failures are OSErrors."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from waybill.config.errors import LoginRefused

REPLACED = ".replaced"


class Entry(NamedTuple):
    path: str
    size: int
    modified: float
    is_file: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Folder(Protocol):
    refusal: LoginRefused | None
    is_ours: bool  # it lies in the project, and is made when it is first written to
    clock_error: float  # how far its times may lie behind our clock, in seconds

    async def entries(self, path: str) -> list[Entry]: ...

    async def entry(self, path: str) -> Entry | None: ...

    def reading(self, entry: Entry) -> AbstractAsyncContextManager[IO[bytes]]:
        """The content, in a file that can be read more than once."""

    async def write(self, path: str, content: bytes) -> None:
        """It has reached the disk when this returns."""

    async def rename(self, old: str, new: str, *, replace: bool) -> None:
        """In one move. Without `replace`, the caller has seen that the new name is free.

        Where replacing takes two moves, the file that gives way is called `old` + REPLACED in between.
        """

    async def remove(self, path: str) -> None: ...

    async def make_folder(self, path: str) -> None:
        """With those above it, as far as the folder itself."""

    async def remove_folder(self, path: str) -> None: ...

    async def aclose(self) -> None: ...


def joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


class LocalFolder:
    refusal: LoginRefused | None = None
    clock_error = 0.0

    def __init__(self, root: Path, url: str) -> None:
        self._path = root / url
        # Any other may be a share that is not mounted, and nobody would collect from its mount point.
        self.is_ours = not (Path(url).is_absolute() or ".." in Path(url).parts)

    async def entries(self, path: str) -> list[Entry]:
        def read() -> list[Entry]:
            names = os.listdir(self._path / path)  # noqa: PTH208 (a Path for each would triple the time)
            return [entry for name in names if (entry := self._entry(joined(path, name)))]

        return await asyncio.to_thread(read)

    async def entry(self, path: str) -> Entry | None:
        return await asyncio.to_thread(self._entry, path)

    @asynccontextmanager
    async def reading(self, entry: Entry) -> AsyncIterator[IO[bytes]]:
        with await asyncio.to_thread((self._path / entry.path).open, "rb") as file:
            yield file

    async def write(self, path: str, content: bytes) -> None:
        def write(target: Path) -> None:
            with target.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _flush(target.parent)

        await asyncio.to_thread(write, self._path / path)

    async def rename(self, old: str, new: str, *, replace: bool) -> None:
        await asyncio.to_thread(lambda: _flush((self._path / old).replace(self._path / new).parent))

    async def remove(self, path: str) -> None:
        await asyncio.to_thread((self._path / path).unlink)

    async def make_folder(self, path: str) -> None:
        def make() -> None:
            if not self.is_ours:
                self._path.stat()
            (self._path / path).mkdir(parents=True, exist_ok=True)

        await asyncio.to_thread(make)

    async def remove_folder(self, path: str) -> None:
        await asyncio.to_thread((self._path / path).rmdir)

    async def aclose(self) -> None:
        pass

    def _entry(self, path: str) -> Entry | None:
        try:
            found = (self._path / path).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(path, found.st_size, found.st_mtime, stat.S_ISREG(found.st_mode))


def _flush(folder: Path) -> None:
    """So that its names outlast a power cut. Windows and some shares cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
