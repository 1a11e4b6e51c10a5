"""Reads the files of a pattern, the newest first, and moves them to the archive afterwards."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from waybill.config.errors import RecordRejected
from waybill.config.findings import Mistake
from waybill.connectors.files import limits
from waybill.connectors.files.content import Content
from waybill.connectors.files.folder import Entry, Folder, joined
from waybill.connectors.files.names import Pattern, archived_name, format_of, name_before_archiving
from waybill.connectors.files.settings import SourceOptions
from waybill.connectors.listings import FLAW, Part
from waybill.connectors.protocols import Page, Query
from waybill.connectors.scans import KeySet, keys_of

T = TypeVar("T")

_PROBLEMS_TOLD = 5


class _Uploading(Mistake):
    def __init__(self) -> None:
        super().__init__("it is still being written", "a later run reads it")


class Reader:
    def __init__(self, folder: Folder, quiet: float) -> None:
        self._folder, self._quiet = folder, quiet
        self._seen_at: dict[str, dict[Entry, float]] = {}  # by pattern: when each first looked as it does

    async def scan(self, query: Query, options: SourceOptions) -> AsyncIterator[Page]:
        """One file that cannot be read does not stop the others. The scan fails once they are through."""
        pattern, problems = Pattern(query.endpoint), list[str]()
        files = await self._waiting(pattern, options)
        if query.with_archived and options.archive:
            files |= dict.fromkeys(await self._archived(pattern, options.archive), True)
        if not files and (pattern.is_one_file or options.only_newest) and not options.archive:
            raise RecordRejected(f"there is no file {pattern.text}")
        newer = KeySet() if len(files) > 1 else None
        for entry, is_ready in files.items():
            try:
                if not is_ready:
                    raise _Uploading
                async for page in self._pages(entry, query, options, newer):
                    yield page
            except Mistake as mistake:
                if not (isinstance(mistake, _Uploading) and options.archive) or query.with_archived:
                    problems.append(described(entry.path, mistake))
            except ConnectionError:
                raise
            except OSError as error:
                problems.append(f"{entry.path}: it cannot be read ({error.strerror})")
        if problems:
            more = f" (and {len(problems) - _PROBLEMS_TOLD:,} more files)" * (len(problems) > _PROBLEMS_TOLD)
            raise RecordRejected(" | ".join(problems[:_PROBLEMS_TOLD]) + more)

    async def archive(self, options: SourceOptions, parts: Sequence[Part]) -> None:
        folder, by_path = self._folder, dict[str, Entry]()
        if options.marker and parts:
            by_path = _by_path(await folder.entries(parts[0].receipt.path.rpartition("/")[0]))
        for entry in (part.receipt for part in parts):
            target = joined(options.archive or "", entry.path.rpartition("/")[0])
            await folder.make_folder(target)
            if await folder.entry(entry.path) != entry:
                continue
            moved = entry._replace(path=joined(target, archived_name(entry.name)))
            await folder.rename(entry.path, moved.path, replace=False)
            if await folder.entry(moved.path) != moved and not await folder.entry(entry.path):
                await folder.rename(moved.path, entry.path, replace=False)  # it was replaced just then
                continue
            for marker in _markers(entry, options, by_path):
                with suppress(FileNotFoundError):
                    await folder.remove(marker.path)

    async def _waiting(self, pattern: Pattern, options: SourceOptions) -> dict[Entry, bool]:
        """Each with whether it is whole."""
        listed = await self._folder.entries(pattern.folder)
        files = _newest_first([one for one in listed if one.is_file and pattern.matches(one.name)])
        files = files[:1] if options.only_newest else files
        if not options.marker:
            return await self._quiet_ones(pattern, files)
        by_path = _by_path(listed)
        files = [one for one in files if not one.path.casefold().endswith(options.marker.casefold())]
        marked = {one: _markers(one, options, by_path) for one in files}
        # A marker that is older than its file may be left from an earlier upload.
        doubted = [
            one for one in files if marked[one] and all(mark.modified < one.modified for mark in marked[one])
        ]
        return {one: bool(marked[one]) for one in files} | await self._quiet_ones(pattern, doubted)

    async def _quiet_ones(self, pattern: Pattern, files: list[Entry]) -> dict[Entry, bool]:
        """For one that has just changed, it waits and looks again."""
        now, before = time.monotonic(), self._seen_at.get(pattern.text, {})
        seen_at = self._seen_at[pattern.text] = {one: before.get(one, now) for one in files}
        surely_past = time.time() - self._folder.clock_error
        ages = (max(now - seen_at[one], surely_past - one.modified) for one in files)
        if (wait := self._quiet - min(ages, default=self._quiet)) <= 0:
            return dict.fromkeys(files, True)
        await asyncio.sleep(wait)
        unchanged = set(await self._folder.entries(pattern.folder))
        return {one: one in unchanged for one in files}

    async def _archived(self, pattern: Pattern, archive: str) -> list[Entry]:
        with suppress(FileNotFoundError):
            listed = await self._folder.entries(joined(archive, pattern.folder))
            files = [one for one in listed if pattern.matches(name_before_archiving(one.name))]
            return sorted(files, reverse=True)
        return []

    async def _pages(
        self, entry: Entry, query: Query, options: SourceOptions, newer: KeySet | None
    ) -> AsyncIterator[Page]:
        kind = options.format or format_of(entry.name)
        if not kind:
            raise Mistake("its extension names no format that Waybill reads", "set `options.format`")
        limits.check_size(entry.size, limits.FILE_BYTES[kind])
        name, flawed, superseded = printable(entry.path), False, False
        with closing(Content(name, kind, query)) as content:
            try:
                async with self._folder.reading(entry) as file:
                    async for _ in _in_a_thread(content.begin(file)):
                        pass
            except Mistake:
                await self._check_unchanged(entry)
                raise
            await self._check_unchanged(entry)
            async for records in _in_a_thread(content.pages()):
                if newer and (known := newer.add(keys := keys_of(query, records))):
                    records = [one for one, key in zip(records, keys, strict=True) if key not in known]
                    superseded = True
                flawed = flawed or content.lacks_keys or any(FLAW in record for record in records)
                if records:
                    yield Page(records)
        yield Page([], part=Part(name, kind not in ("csv", "jsonl"), flawed, superseded, entry))

    async def _check_unchanged(self, entry: Entry) -> None:
        if await self._folder.entry(entry.path) != entry:
            raise _Uploading


def described(path: str, mistake: Mistake) -> str:
    line = f", line {mistake.position.line}" if mistake.position else ""
    return printable(f"{path}{line}: {mistake}; {mistake.fix}")


def printable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="replace").decode()


def _newest_first(files: list[Entry]) -> list[Entry]:
    return sorted(files, key=lambda one: (one.modified, one.path), reverse=True)


def _by_path(entries: list[Entry]) -> dict[str, Entry]:
    return {one.path.casefold(): one for one in entries}


def _markers(file: Entry, options: SourceOptions, by_path: dict[str, Entry]) -> list[Entry]:
    paths = (f"{stem}{options.marker}".casefold() for stem in (file.path, file.path.rpartition(".")[0]))
    return [by_path[path] for path in paths if path in by_path]


async def _in_a_thread(steps: Iterator[T]) -> AsyncIterator[T]:
    while (step := await asyncio.to_thread(lambda: next(steps, None))) is not None:
        yield step
