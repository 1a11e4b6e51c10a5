"""Writes a file into a hidden folder, and gives it its name in one move, so it appears whole."""

import asyncio
import errno
import re
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from waybill.config import json_codec
from waybill.config.errors import RecordRejected, RunAborted, SystemAway, WaybillError
from waybill.config.findings import Mistake
from waybill.connectors.files import limits
from waybill.connectors.files.folder import REPLACED, Folder, joined
from waybill.connectors.files.folder import Entry as File
from waybill.connectors.files.layout import Entry, Layout
from waybill.connectors.files.names import file_name
from waybill.connectors.files.reading import described
from waybill.connectors.protocols import Answer, Change, Reply, Ticket
from waybill.delivery.outcomes import Applied, Cause, NotApplied, Unknown

_HIDDEN = ".waybill-"
_INTACT = "intact.part"  # while this file is in an area, nobody has emptied it
_WHOLE = "file.part"
_ASIDE = re.compile(r"(\d+)-(\d+)\.(part|withdrawn)")
_MOST_NAME_BYTES = 255


class _Refused(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.reply = Reply(NotApplied(cause, reason), None)


class Writer:
    def __init__(self, name: str, folder: Folder) -> None:
        self._name, self._folder = name, folder
        self._open_areas: set[str] = set()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def deliver(self, changes: Sequence[Change]) -> list[Reply]:
        """They share a file."""
        first, name = changes[0], file_name(changes[0].path)
        refusals: list[Reply | None] = [None] * len(changes)
        try:
            async with self._lock(name.casefold()):
                if first.method == "DELETE":
                    reply = await self._delete(first.path, name)
                elif first.ticket:
                    await self._check(first, name)
                    reply = await self._publish(_aside(first.ticket), name, replace=False)
                else:
                    refusals, entries = await asyncio.to_thread(_entries, changes)
                    if entries:
                        reply = await self._write(first, name, entries)
        except (_Refused, WaybillError, OSError) as error:
            reply = self._not_applied(error, name)
        return [refusal or reply for refusal in refusals]

    async def preview(self, change: Change) -> Reply:
        name = file_name(change.path)
        try:
            if change.method != "DELETE":
                layout: Layout = change.options
                entries = layout.entries(change.body)
                if not layout.per_run:
                    layout.render(entries)
                await self._check(change, name)
        except (_Refused, WaybillError, OSError) as error:
            return self._not_applied(error, name)
        return _applied(name)

    async def stage(self, changes: Sequence[Change]) -> list[Reply | None]:
        first, name = changes[0], file_name(changes[0].path)
        assert first.ticket
        refusals, entries = await asyncio.to_thread(_entries, changes)
        try:
            if entries:
                content = await asyncio.to_thread(first.options.render, entries)
                await self._open(first.ticket.area)
                if first.options.per_run:  # before so many records are announced in vain
                    await self._check(first, name)
                await self._folder.write(_aside(first.ticket), content)
        except (_Refused, WaybillError, OSError) as error:
            reply = self._not_applied(error, name)
            return [refusal or reply for refusal in refusals]
        return refusals

    async def current(self, path: str) -> File | None:
        """A step's file, also if it has given way to a new version that a cut has kept from its place."""
        folder, aside = self._folder, joined(_area_of(path), _WHOLE)
        if there := await folder.entry(file_name(path)):
            return there
        return await folder.entry(aside) and await folder.entry(aside + REPLACED)

    async def areas(self) -> list[str]:
        names = [entry.name for entry in await self._folder.entries("")]
        return [name.removeprefix(_HIDDEN) for name in names if name.startswith(_HIDDEN)]

    async def withdraw(self, area: str) -> list[range] | None:
        withdrawn = []
        for entry in await self._folder.entries(_HIDDEN + area):
            if aside := _ASIDE.fullmatch(entry.name):
                if aside[3] == "part":  # a request to publish it may still be on its way
                    new = entry.path.removesuffix("part") + "withdrawn"
                    await self._folder.rename(entry.path, new, replace=False)
                withdrawn.append(range(int(aside[1]), int(aside[2])))
        return withdrawn if await self._folder.entry(joined(_HIDDEN + area, _INTACT)) else None

    async def clear(self, area: str) -> None:
        self._open_areas.discard(area)
        entries = await self._folder.entries(_HIDDEN + area)
        for entry in sorted(entries, key=lambda one: one.name != _INTACT):
            await self._folder.remove(entry.path)
        await self._folder.remove_folder(_HIDDEN + area)

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    async def _open(self, area: str) -> None:
        """Once only, or an area that someone has removed would look intact again."""
        async with self._lock(_HIDDEN + area):
            if area not in self._open_areas:
                await self._folder.make_folder(_HIDDEN + area)
                await self._folder.write(joined(_HIDDEN + area, _INTACT), b"")
                self._open_areas.add(area)

    async def _check(self, change: Change, name: str) -> None:
        layout: Layout = change.options
        if any(len(part.encode()) > _MOST_NAME_BYTES for part in name.split("/")):
            raise RecordRejected(f"its file's name would be longer than {_MOST_NAME_BYTES} bytes")
        if layout.replaces or (layout.is_stamped and not change.ticket):
            return
        is_there = await (self.current(change.path) if change.method == "PUT" else self._folder.entry(name))
        if change.method == "PUT" and not is_there:
            await self._folder.entries("")  # raises if the whole folder is away
            raise _Refused("gone", f"{name} has been collected, and a second file might be booked twice")
        if change.method == "PUT" and is_there and not await self._is_own(is_there, change):
            raise _Refused("gone", f"{name} is no longer the file that was written for this record")
        if change.method == "POST" and is_there and layout.per_run:
            fix = "put a * into the step's path, so that each run has a file of its own"
            raise _Refused("away", f"{name} from an earlier run has not been collected; wait, or {fix}")
        if change.method == "POST" and is_there:
            raise RecordRejected(f"there is a file {name} already, which was not written for this record")

    async def _is_own(self, there: File, change: Change) -> bool:
        """Once a file is collected, another record, step or program may take its name."""
        layout: Layout = change.options
        bodies = [change.body, *map(json_codec.encode, filter(None, change.earlier))]
        with suppress(Mistake):
            limits.check_size(there.size, limits.FILE_BYTES["json"])
            async with self._folder.reading(there) as file:
                return await asyncio.to_thread(layout.holds_one_of, file, bodies)
        return False

    async def _write(self, change: Change, name: str, entries: list[Entry]) -> Reply:
        layout, folder = change.options, self._folder
        await self._check(change, name)
        area = _area_of(change.path)
        aside = joined(area, _WHOLE)
        if layout.is_kept_list and (there := await self.current(change.path)):
            try:
                async with folder.reading(there) as file:
                    entries = await asyncio.to_thread(layout.merged, file, entries)
            except Mistake as mistake:
                raise RunAborted(described(name, mistake)) from None
        content = await asyncio.to_thread(layout.render, entries)
        async with self._lock(area):
            await folder.make_folder(area)
            try:
                # What a finished replacement has left would pass for current beside the new version.
                if await folder.entry(aside + REPLACED) and not await folder.entry(aside):
                    await folder.remove(aside + REPLACED)
                await folder.write(aside, content)
                return await self._publish(aside, name, replace=change.method == "PUT" or layout.replaces)
            finally:
                with suppress(OSError):
                    await folder.remove_folder(area)

    async def _publish(self, aside: str, name: str, *, replace: bool) -> Reply:
        if "/" in name:
            await self._folder.make_folder(name.rpartition("/")[0])
        try:
            await self._folder.rename(aside, name, replace=replace)
        except OSError as error:
            with suppress(OSError):
                if not isinstance(error, ConnectionError) and await self._folder.entry(aside):
                    return self._not_applied(error, name)
            return self._unknown(error, name)
        return _applied(name)

    async def _delete(self, path: str, name: str) -> Reply:
        if not (there := await self.current(path)):
            await self._folder.entries("")  # raises if the whole folder is away
            return _applied(name)
        try:
            await self._folder.remove(there.path)
        except ConnectionError as error:
            return self._unknown(error, name)
        return _applied(name)

    def _unknown(self, error: OSError, name: str) -> Reply:
        away = self._away(error, name)
        return Reply(Unknown(str(away), away=True, may_land_late=True), None, away)

    def _not_applied(self, error: Exception, name: str) -> Reply:
        if isinstance(error, _Refused):
            return error.reply
        if isinstance(error, OSError):
            about_the_name = error.errno in (errno.ENAMETOOLONG, errno.EISDIR, errno.EILSEQ, errno.EINVAL)
            error = RecordRejected(f"{name}: {error.strerror}") if about_the_name else self._away(error, name)
        if isinstance(error, RunAborted):
            return Reply(NotApplied("away", str(error)), None, error)
        return Reply(NotApplied("rejected", str(error)), None)

    def _away(self, error: OSError, name: str) -> SystemAway:
        why = "its folder is missing" if isinstance(error, FileNotFoundError) else error.strerror
        return SystemAway(f'{name} cannot be written to "{self._name}": {why}')


def _entries(changes: Sequence[Change]) -> tuple[list[Reply | None], list[Entry]]:
    refusals, entries = list[Reply | None](), []
    for change in changes:
        try:
            entries += change.options.entries(change.body)
            refusals.append(None)
        except RecordRejected as error:
            refusals.append(Reply(NotApplied("rejected", str(error)), None))
    return refusals, entries


def _area_of(path: str) -> str:
    """Named after the file, so that the next try clears what a crash has left."""
    return _HIDDEN + json_codec.fingerprint(path)


def _aside(ticket: Ticket) -> str:
    return f"{_HIDDEN}{ticket.area}/{ticket.requests.start}-{ticket.requests.stop}.part"


def _applied(name: str) -> Reply:
    return Reply(Applied(may_land_late=False), Answer(201, {}, json_codec.encode({"file": name})))
