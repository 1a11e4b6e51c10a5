"""Finds the records of another object that belong to many of ours, in few requests."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from waybill.config import json_codec
from waybill.config.conditions import Comparison, Condition, Reference
from waybill.config.errors import LoginRefused, RunAborted, WaybillError
from waybill.config.findings import Place
from waybill.config.settings import Separators
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.protocols import Connector, Page, Query
from waybill.connectors.scans import complete_scan
from waybill.mapping import (
    Argument,
    MappingFailed,
    Message,
    Scope,
    compares_text,
    compile_conditions,
    compile_operand,
    has_false_utc,
    in_lower_case,
    is_empty,
    to_text,
    typed_constant,
    without_z,
)
from waybill.mapping.numbers import read_number
from waybill.planning.narrowing import (
    argument,
    both,
    changed,
    comparisons,
    narrowing,
    own_name,
    rewritten,
    searched_field,
)

MAX_ROWS = 100_000  # for one record
_CACHED_ROWS = 100_000

Arguments = list[Any]  # a value for each reference in the conditions
Scan = Callable[[Query], AsyncIterator[Page]]
Found = list[Any] | MappingFailed


def scope_of(
    endpoint: str, structure: Structure | None, scope: Scope, place: Place, root: str = "OriginalPayload"
) -> Scope:
    """The scope of conditions on another object's records, with a list of read fields of its own."""
    record_type = structure.record_type(endpoint) if structure else None
    if not is_view(endpoint) and (not re.fullmatch(r"[\w-]+", endpoint) or (structure and not record_type)):
        place.unknown("entity set", endpoint, structure.sets if structure else [])
    return their_scope(structure, record_type, scope, root)


def is_view(endpoint: str) -> bool:
    """A set of another service below the same url, which the field structure does not describe."""
    return re.fullmatch(r"\w+\.svc/\w+", endpoint) is not None


def their_scope(
    structure: Structure | None, record_type: RecordType | None, scope: Scope, root: str
) -> Scope:
    """For records of the system that `root` comes from in `scope`."""
    false_utc = frozenset(["OriginalPayload"] if root in scope.false_utc else [])
    return Scope(scope.settings, scope.tables, structure, record_type, now=scope.now, false_utc=false_utc)


class Lookup:
    """A query whose conditions hold references. The server narrows; the one evaluator decides.

    With a `sub_object`, each element of that collection counts as a record, under the collection's name.
    """

    def __init__(
        self,
        endpoint: str,
        where: Sequence[Condition],
        scope: Scope,
        place: Place,
        *,
        key: Sequence[str] = (),
        sub_object: str | None = None,
        by_day: bool = False,  # not for `find`, which must not adopt a record of another hour
    ) -> None:
        self._by_day = by_day
        self.references: list[tuple[Reference, Place]] = []
        self._compared: list[FieldInfo | None] = []  # with each reference
        self._endpoint, self._sub_object, self._record_type = endpoint, sub_object, scope.record_type
        self.key = scope.record_type.key if scope.record_type else key
        self.scope = replace(scope, record_type=self._row_type())
        # Arguments are data, which does not follow the company's separators.
        self._data_scope = replace(
            scope, settings=scope.settings.model_copy(update={"separators": Separators()})
        )
        self._where = rewritten(where, place, self._numbered)
        self._matches = compile_conditions(self._where, self.scope, place, any_element=True)
        self._variable = [
            one for one in self._where if any(isinstance(test.value, Argument) for test in comparisons([one]))
        ]
        self._holds_arguments = compile_conditions(self._variable, self.scope, Place(""), any_element=True)
        self.links = [one for one in self._variable if isinstance(one, Comparison) and one.op == "equals"]
        self.index = next((link for link in self.links if own_name(link.field).isidentifier()), None)
        self._cache: dict[bytes, Found] = {}
        self._cached_rows = 0

    def operands(self, ours: Scope) -> list[Callable[[Message], Any]]:
        """What reads each argument from one of our messages."""

        def reader(operand: Reference, place: Place, field: FieldInfo | None) -> Callable[[Message], Any]:
            read, false_utc = compile_operand(operand, ours, place), has_false_utc(operand, ours)
            is_date = field is not None and field.kind == "date"
            return (lambda message: without_z(read(message), false_utc)) if is_date else read

        return [reader(*one, field) for one, field in zip(self.references, self._compared, strict=True)]

    async def find(
        self, connector: Connector, wanted: Sequence[Arguments], limit: int | None = None
    ) -> list[Found]:
        """The records for each list of arguments, in key order. One beyond `limit` shows it was reached."""
        if self._cached_rows > _CACHED_ROWS:
            self.forget()
        cache = self._cache  # after a `forget` meanwhile, these answers must not be kept
        names = [json_codec.encode(arguments) for arguments in wanted]
        missing = {name: one for name, one in zip(names, wanted, strict=True) if name not in cache}
        try:
            found = await self._fetch(partial(complete_scan, connector), missing, limit or MAX_ROWS)
        except LoginRefused:
            raise
        except WaybillError as error:
            raise RunAborted(f"looking up {self._endpoint} failed: {error}") from None
        cache |= found
        self._cached_rows += sum(1 + len(rows) for rows in found.values() if isinstance(rows, list))
        return [cache[name] for name in names]

    def forget(self) -> None:
        self._cache, self._cached_rows = {}, 0

    async def find_now(
        self,
        connector: Connector,
        endpoint: str,
        arguments: Arguments,
        records: Callable[[Any], Any],
        trails: frozenset[tuple[str, ...]],
    ) -> list[Any]:
        [found] = await self.find_all_now(connector, endpoint, [arguments], records, trails)
        if isinstance(found, MappingFailed):
            raise found
        return found

    async def find_all_now(
        self,
        connector: Connector,
        endpoint: str,
        wanted: Sequence[Arguments],
        records: Callable[[Any], Any],
        trails: frozenset[tuple[str, ...]],
        *,
        sparse: bool = False,
    ) -> list[Found]:
        """Never from the cache, and with the connector's own errors."""

        def scan(query: Query) -> AsyncIterator[Page]:
            own = replace(query, endpoint=endpoint, records=records, trails=query.trails | trails)
            return complete_scan(connector, replace(own, thorough=True, sparse=sparse))

        names = list(map(json_codec.encode, wanted))
        found = await self._fetch(scan, dict(zip(names, wanted, strict=True)), MAX_ROWS)
        return [found[name] for name in names]

    def relaxed(self) -> "Lookup":
        """The same without the conditions that compare with constants alone."""
        other = copy(self)
        other._where, other._matches = self._variable, self._holds_arguments
        return other

    def in_any_case(self) -> "Lookup":
        """The same query, but it keeps the hits that differ from an argument only in letter case."""

        def loosened(test: Comparison, _: Place) -> Condition:
            open_to_doubt = (
                test.op == "equals" and test.ignore_case is None and isinstance(test.value, Argument)
            )
            is_text = open_to_doubt and compares_text(test.op, self._field(test))
            return changed(test, ignore_case=True) if is_text else test

        other, nowhere = copy(self), Place("")
        other._matches, other._holds_arguments = (
            compile_conditions(rewritten(part, nowhere, loosened), self.scope, nowhere, any_element=True)
            for part in (self._where, self._variable)
        )
        return other

    def matches(self, row: Any, arguments: Arguments) -> bool:
        return self._matches({"OriginalPayload": row, "Arguments": arguments})

    def names(self, document: Any, arguments: Arguments) -> bool:
        """Whether this document holds the values that these arguments ask for."""
        return self._holds_arguments({"OriginalPayload": document, "Arguments": arguments})

    async def _fetch(self, scan: Scan, missing: dict[bytes, Arguments], limit: int) -> dict[bytes, Found]:
        failures: dict[bytes, Found] = {}
        by_index: defaultdict[Any, list[bytes]] = defaultdict(list)
        for name, arguments in missing.items():
            try:
                if not any(is_empty(operand_of(link, arguments)) for link in self.links):
                    by_index[self.indexed(self.index and operand_of(self.index, arguments))].append(name)
            except MappingFailed as error:
                failures[name] = error
        if not by_index:
            return {name: failures.get(name, []) for name in missing}
        rows: defaultdict[bytes, dict[Any, Any]] = defaultdict(dict)
        query = self._query([missing[name] for names in by_index.values() for name in names])
        async for page in scan(query):
            for identity, row in self._rows(page.records):
                value = row.get(own_name(self.index.field)) if self.index else None
                for name in by_index.get(self.indexed(value), ()):
                    try:
                        if self.matches(row, missing[name]):
                            rows[name][identity] = row
                    except MappingFailed as error:
                        failures[name] = error
            # Without references there is one bundle, whose rows come in order.
            if not self.references and any(len(one) > limit for one in rows.values()):
                break
        found = {name: [rows[name][one] for one in sorted(rows[name])[: limit + 1]] for name in missing}
        return found | failures

    def _query(self, wanted: list[Arguments]) -> Query:
        def bound(arguments: Arguments) -> Condition:
            def filled(test: Comparison, _: Place) -> Condition:
                return changed(test, value=operand_of(test, arguments))

            only_links = rewritten(self.links or self._variable, Place(""), filled)
            return both(*narrowing(only_links, self._record_type, self._data_scope, typed_by_value=True))

        reads = self.scope.reads
        fields = reads.fields | ({self._sub_object} if self._sub_object else set())
        return Query(
            self._endpoint,
            self.key,
            None if reads.whole_payload else frozenset(fields),
            self._record_type,
            conditions=narrowing(self._where, self._record_type, self.scope),
            alternatives=list(map(bound, wanted)) if self._variable else (),
            trails=reads.below("OriginalPayload"),
        )

    def _rows(self, records: list[Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        for record in records:
            if not isinstance(record, dict):
                raise RunAborted("the answer is not a list of records")
            key = [record.get(name) for name in self.key]
            identity = tuple(key) if key and None not in key else (json_codec.encode(record),)
            if not self._sub_object:
                yield identity, record
                continue
            for number, element in enumerate(record.get(self._sub_object) or []):
                yield (identity, number), record | {self._sub_object: element}

    def indexed(self, value: Any) -> Any:
        """Equal for values that `equals` may take for equal."""
        if self.index is None or is_empty(value):
            return None
        if self._record_type and (field := self._record_type.fields.get(own_name(self.index.field))):
            value = typed_constant(to_text(value), field, self._data_scope) if field.kind != "enum" else value
            return in_lower_case(value)
        if (number := read_number(value)) is not None:
            return str(Decimal(number).normalize())
        return (self._by_day and self.scope.day_of(value)) or to_text(value).lower()

    def _field(self, test: Comparison) -> FieldInfo | None:
        return searched_field(own_name(test.field), self.scope.record_type, self.scope)

    def _numbered(self, test: Comparison, place: Place) -> Condition:
        if not isinstance(test.value, Reference):
            return test
        self.references.append((test.value, place.at("value")))
        self._compared.append(self._field(test))
        return changed(test, value=argument(test.value.path, len(self.references) - 1))

    def _row_type(self) -> RecordType | None:
        record_type, name = self._record_type, self._sub_object
        if not (record_type and name and name in record_type.fields):
            return record_type
        return RecordType(
            record_type.fields | {name: FieldInfo("object", record_type.fields[name].type_name)}
        )


def operand_of(test: Comparison, arguments: Arguments) -> Any:
    return arguments[test.value.number] if isinstance(test.value, Argument) else test.value
