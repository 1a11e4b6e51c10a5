"""Additional data: look-ups whose results are added to the message, or to each row of one of its lists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from waybill.config.findings import Place
from waybill.config.route import AdditionalData
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Connector
from waybill.mapping import (
    MappingFailed,
    Message,
    Scope,
    compile_elements,
    compile_path,
    exact_copy,
)
from waybill.planning.lookup import MAX_ROWS, Arguments, Found, Lookup, is_view, scope_of, their_scope
from waybill.planning.narrowing import own_name
from waybill.planning.saved_queries import SavedQuery
from waybill.planning.templates import PathTemplate


class Enrichment:
    """`scope` knows the additional data before this one; `widened` adds this one to it."""

    def __init__(
        self, data: AdditionalData, kind: Kind[Any], erp: Structure | None, scope: Scope, place: Place
    ) -> None:
        self.name, self.limit = data.name, data.limit
        self._data = data
        if is_saved := kind.is_saved_query(data.object):
            theirs = their_scope(erp, None, scope, "Enrichments")
        else:
            theirs = scope_of(data.object, erp, scope, place.at("object"), "Enrichments")
        self._lookup = Lookup(
            data.object,
            data.where,
            theirs,
            place.at("where"),
            key=data.key,
            sub_object=data.sub_object,
            by_day=True,
        )
        self._rows = compile_elements(data.rows, scope, place.at("rows")) if data.rows else None
        ours = self._rows.scope if self._rows else scope
        self._operands = self._lookup.operands(ours)
        self._path = PathTemplate(data.object if is_saved else "", ours, place.at("object"))
        self._saved = SavedQuery(self._lookup, has_placeholders=bool(self._path.names)) if is_saved else None
        names = [data.column] if data.column else data.fields
        at = place.at("column" if data.column else "fields")
        self._fields = {
            name.rpartition(".")[2]: compile_path(name, self._lookup.scope, at.at(index))
            for index, name in enumerate(names)
        }
        if not names:
            theirs.reads.whole_payload = True
        elif len(self._fields) < len(names):
            at.error("two of these fields have the same name", "read one of them in a query of its own")
        self.widened = self._widen(scope)
        self._check(scope, theirs.record_type, place)

    async def add_to(
        self, connector: Connector, messages: Sequence[Message]
    ) -> list[MappingFailed | str | None]:
        """For each message: why it lacks this data, or a remark on what it got, or None."""
        outcomes: list[MappingFailed | str | None] = [None] * len(messages)
        wanted: list[tuple[int, Message, Arguments]] = []
        paths: list[str] = []
        for number, message in enumerate(messages):
            try:
                for one in self._rows.messages(message) if self._rows else [message]:
                    arguments = [read(one) for read in self._operands]
                    paths.append(self._path.render(one, None) if self._saved else "")
                    wanted.append((number, one, arguments))
            except MappingFailed as error:
                outcomes[number] = error
        found = await self._find(connector, paths, [arguments for *_, arguments in wanted])
        for (number, message, _), rows in zip(wanted, found, strict=True):
            try:
                if isinstance(rows, MappingFailed):
                    raise rows.with_traceback(None)
                self._attach(message, rows)
                if self.limit and len(rows) > self.limit:
                    outcomes[number] = (
                        f"additional data {self.name} was cut off at its limit of {self.limit} rows"
                    )
            except MappingFailed as error:
                outcomes[number] = error
        return outcomes

    def forget(self) -> None:
        (self._saved or self._lookup).forget()

    async def _find(self, connector: Connector, paths: list[str], wanted: list[Arguments]) -> list[Found]:
        if self._saved:
            return await self._saved.find(connector, list(zip(paths, wanted, strict=True)), self.limit)
        return await self._lookup.find(connector, wanted, self.limit)

    def _attach(self, message: Message, rows: list[Any]) -> None:
        if len(rows) > (1 if self._rows else MAX_ROWS):
            raise MappingFailed(f"more than {len(rows) - 1:,} records of {self._data.object} match")
        rows = rows[: self.limit]
        results = [self._result(row) for row in rows]
        if not self._rows:
            message["Enrichments"][self.name] = results
            if self._data.sub_object:
                message["SubObjects"][self.name] = [dict(row[self._data.sub_object]) for row in rows]
        elif isinstance(element := message["Element"], dict):
            element["Enrichments"] = {
                **element.get("Enrichments", {}),
                self.name: results[0] if results else None,
            }

    def _result(self, row: dict[str, Any]) -> Any:
        # A fresh record each time: a later query on its rows writes into it.
        record = {name: read({"OriginalPayload": row}) for name, read in self._fields.items()} or row
        return exact_copy(next(iter(record.values())) if self._data.column else record)

    def _widen(self, scope: Scope) -> Scope:
        data, main, erp = self._data, self._lookup.scope.record_type, self._lookup.scope.structure
        sub_field = main.fields.get(data.sub_object or "") if main else None
        sub_type = erp.types.get(sub_field.type_name) if erp and sub_field else None
        declared = (main.fields if main else {}) | (sub_type.fields if sub_type else {})
        fields = {name: declared.get(name, FieldInfo("other")) for name in self._fields}
        result = None if data.column else RecordType(fields) if fields else main
        if self._rows:
            return replace(scope, row_enrichments={**scope.row_enrichments, self.name: result})
        sub_objects = {**scope.sub_objects, self.name: sub_type} if data.sub_object else scope.sub_objects
        return replace(scope, enrichments={**scope.enrichments, self.name: result}, sub_objects=sub_objects)

    def _check(self, scope: Scope, record_type: RecordType | None, place: Place) -> None:
        data = self._data
        if self.name in {*scope.enrichments, *scope.row_enrichments}:
            place.at("name").error(f'other additional data is called "{self.name}"', "give each its own name")
        if data.sub_object and record_type:
            collections = [name for name, field in record_type.fields.items() if field.is_list]
            if data.sub_object not in collections:
                place.at("sub_object").unknown("collection", data.sub_object, collections)
        if is_view(data.object) and not data.key:
            place.error('"key" is missing', "name the columns that tell the view's rows apart")
        if data.sub_object and self._saved:
            place.at("sub_object").error("a saved query's rows hold no collections", "remove it")
        if not data.rows:
            if not (data.where or data.limit or self._path.names):
                place.error(f"this would add all of {data.object} to every record", "add `where` or `limit`")
            return
        for option in ("sub_object", "column", "limit"):
            if getattr(data, option):
                place.at(option).error("a row gets one record, so this does not apply", "remove it")
        linked = {own_name(link.field) for link in self._lookup.links}
        key = record_type.key if record_type else data.key
        if not self._path.names and (not linked or not linked >= set(key)):
            name = next(iter(set(key) - linked), "...")
            fix = f"add {{field: {name}, op: equals, value: {{from: ...}}}} to `where`"
            place.error(f"a row must name the whole key of {data.object}", fix)
