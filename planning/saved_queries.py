"""Additional data from a saved query. The system cannot narrow it, so it is read whole, once in a run."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from waybill.config.errors import LoginRefused, RecordRejected, RunAborted, WaybillError
from waybill.config.findings import suggestion
from waybill.connectors.protocols import Connector, Query
from waybill.connectors.scans import MOST_WALKS, IncompleteScan
from waybill.mapping import MappingFailed, is_empty
from waybill.planning.lookup import MAX_ROWS, Arguments, Found, Lookup, operand_of
from waybill.planning.narrowing import own_name

MAX_QUERY_ROWS = 500_000

Rows = dict[Any, list[Any]]  # by the value that links them to ours, each in the query's own order


class SavedQuery:
    """With placeholders among its parameters, it is another list for each of their values."""

    def __init__(self, lookup: Lookup, *, has_placeholders: bool) -> None:
        self._lookup, self._has_placeholders = lookup, has_placeholders
        self._lists: dict[str, Rows | MappingFailed] = {}
        self._rows_kept = 0

    async def find(
        self, connector: Connector, wanted: Sequence[tuple[str, Arguments]], limit: int | None
    ) -> list[Found]:
        found: list[Found] = []
        for start in range(0, len(wanted), connector.concurrency):
            some = wanted[start : start + connector.concurrency]
            if self._has_placeholders and self._rows_kept > MAX_ROWS:
                self.forget()
            lists = self._lists  # after a `forget` meanwhile, these answers must not be kept
            if missing := list({path for path, _ in some} - lists.keys()):
                reads = (self._list_at(connector, path) for path in missing)
                for path, rows in zip(
                    missing, await asyncio.gather(*reads, return_exceptions=True), strict=True
                ):
                    if isinstance(rows, BaseException) and not isinstance(rows, MappingFailed):
                        raise rows
                    lists[path] = rows
            found += [self._among(lists[path], arguments, limit) for path, arguments in some]
        return found

    def forget(self) -> None:
        self._lists, self._rows_kept = {}, 0

    def _among(self, rows: Rows | MappingFailed, arguments: Arguments, limit: int | None) -> Found:
        if isinstance(rows, MappingFailed):
            return rows
        lookup = self._lookup
        if any(is_empty(operand_of(link, arguments)) for link in lookup.links):
            return []
        try:
            linked = rows.get(lookup.indexed(lookup.index and operand_of(lookup.index, arguments)), [])
            return [row for row in linked if lookup.matches(row, arguments)][: (limit or MAX_ROWS) + 1]
        except MappingFailed as error:
            return error

    async def _list_at(self, connector: Connector, path: str) -> Rows | MappingFailed:
        name = path.partition("?")[0]
        try:
            for _ in range(MOST_WALKS):
                if (rows := await self._walk(connector, path)) is not None:
                    return rows
            raise IncompleteScan("its rows move while it is read; give it an ORDER BY")
        except LoginRefused:
            raise
        except (WaybillError, MappingFailed) as error:
            if self._has_placeholders and isinstance(error, RecordRejected):  # perhaps for this value alone
                return MappingFailed(f"{name} failed: {error}")
            raise RunAborted(f"looking up {name} failed: {error}") from None

    async def _walk(self, connector: Connector, path: str) -> Rows | None:
        """None if rows have moved. Equal rows all count, so a second walk cannot just add to the first."""
        lookup, count = self._lookup, 0
        rows: defaultdict[Any, list[Any]] = defaultdict(list)
        async for page in connector.scan(Query(path, lookup.key)):
            if page.shifted:
                return None
            if (count := count + len(page.records)) > MAX_QUERY_ROWS:
                raise RunAborted(f"it has more than {MAX_QUERY_ROWS:,} rows; give it a parameter")
            for row in page.records:
                self._check_columns(row)
                rows[lookup.indexed(lookup.index and row.get(own_name(lookup.index.field)))].append(row)
        self._rows_kept += 1 + count
        return rows

    def _check_columns(self, row: Any) -> None:
        """There is no field structure that would have shown a misspelt name, and it would read as empty."""
        columns = row.keys() if isinstance(row, dict) else set()
        if missing := self._lookup.scope.reads.fields - columns:
            raise RunAborted(f'it has no column "{min(missing)}"; {suggestion(min(missing), columns)}')
