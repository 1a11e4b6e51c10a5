"""Which source records belong to the period of a reconcile."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

from waybill.config.findings import Place
from waybill.config.model import as_list
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Query
from waybill.mapping import Reads, compile_plain_path
from waybill.planning.narrowing import (
    both,
    comparison,
    comparisons,
    either,
    narrowing,
    own_name,
    searched_field,
)
from waybill.planning.route_plan import RoutePlan


class Period:
    """What becomes a document belongs to it by its own date; any other record, by its last change."""

    def __init__(self, plan: RoutePlan, since: date | None, until: date | None) -> None:
        self.since, self.until = since, until
        self._record_type, kind = plan.source.record_type, kind_of(plan.source.connection)
        self._scope = replace(plan.source.scope, reads=Reads())
        watched = comparisons(plan.route.source.change_filter)
        changes = [own_name(test.field) for test in watched if test.op == "since_last_run"]
        own = self._dates(kind.document_dates) if plan.makes_documents else []
        self.by_own_date = bool(own)
        self.fields = own or self._dates((*kind.creation_dates, *changes, *kind.change_dates))
        self._readers = [compile_plain_path(name, Place("")) for name in self.fields]

    @property
    def is_bounded(self) -> bool:
        return bool(self.since or self.until)

    def holds(self, day: date) -> bool:
        return (self.since or date.min) <= day <= (self.until or date.max)

    def days_of(self, record: Any) -> list[date]:
        values = (value for read in self._readers for value in as_list(read(record)))
        return list(filter(None, map(self._scope.day_of, values)))

    def includes(self, record: Any) -> bool:
        """Also a record without a date."""
        days = self.days_of(record)
        return not days or any(map(self.holds, days))

    def narrowed(self, query: Query) -> Query:
        """Without what the server can tell to lie outside."""
        if not (self.is_bounded and self.fields and self._record_type):
            return query
        if query.fields is not None:
            query = replace(
                query, fields=query.fields | {re.split(r"[.\[]", name)[0] for name in self.fields}
            )
        bounds = [(op, day) for op, day in (("at_least", self.since), ("at_most", self.until)) if day]
        inside = [
            both(*(comparison(name, op, day.isoformat()) for op, day in bounds)) for name in self.fields
        ]
        undated = both(*(comparison(name, "is_empty") for name in self.fields))
        conditions = narrowing([either(*inside, undated)], self._record_type, self._scope)
        return replace(query, conditions=[*query.conditions, *conditions])

    def _dates(self, names: tuple[str, ...]) -> list[str]:
        if not self._record_type:
            return list(dict.fromkeys(names))
        fields = {name: searched_field(name, self._record_type, self._scope) for name in names}
        return [name for name, field in fields.items() if field and field.kind == "date"]
