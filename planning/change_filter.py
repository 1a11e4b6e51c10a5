"""What counts as changed since the last run, and the position that a run leaves for the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from time import time as now
from typing import Any

from waybill.config.conditions import Comparison, Condition
from waybill.config.findings import Place
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Connector, Page, Query
from waybill.mapping import MappingFailed, Message, Scope, compile_conditions, compile_path, typed_constant
from waybill.planning.narrowing import (
    EVERYTHING,
    both,
    comparison,
    comparisons,
    either,
    narrowing,
    own_name,
    rewritten,
    searched_field,
)

OVERLAP = 100  # records with the highest numbers are read again, as a lower number may commit after them


@dataclass
class Marks:
    """How far a run has read."""

    started_at: float
    dates: list[str] = field(default_factory=list)  # the fields that are compared with `started_at`
    numbers: dict[str, Any] = field(default_factory=dict)  # where the next run reads from
    delta_token: str | None = None
    highest: dict[str, Any] = field(default_factory=dict)  # of the numbers that this run has read

    def reads_from(self, zone: tzinfo) -> date:
        """A day early: the ERP keeps only the day of a change, and by a clock of its own."""
        return datetime.fromtimestamp(float(self.started_at), zone).date() - timedelta(days=1)


class ChangeFilter:
    def __init__(self, conditions: Sequence[Condition], scope: Scope, place: Place, kind: Kind[Any]) -> None:
        self._conditions, self._scope, self._watches_rows = conditions, scope, kind.watches_rows
        self._readers: dict[str, Callable[[Message], Any]] = {}
        self._kinds: dict[str, str] = {}
        declared = scope.record_type.fields if scope.record_type else {}
        self._created = next((name for name in kind.creation_dates if name in declared), None)
        compile_conditions(rewritten(conditions, place, self._checked), scope, place, any_element=True)

    @property
    def has_position(self) -> bool:
        return bool(self._readers)

    def since(self, last: Marks, query: Query) -> tuple[Query, Callable[[Message], bool]]:
        """The narrowed query, and the test for what it returns."""
        conditions = rewritten(self._conditions, Place(""), lambda test, _: self._since(test, last))
        holds = compile_conditions(conditions, self._scope, Place(""), any_element=True)

        def changed(message: Message) -> bool:
            try:
                return holds(message)
            except MappingFailed:
                return True  # reading a record too many costs nothing: its hash decides

        # Without a field structure, only the marks are known to have their field's type.
        known = self._scope.record_type or all(
            test.op == "since_last_run" for test in comparisons(self._conditions)
        )
        narrowed = narrowing(conditions, self._scope.record_type, self._scope, typed_by_value=bool(known))
        return replace(
            query, conditions=[*query.conditions, *narrowed], delta_token=last.delta_token
        ), changed

    async def begin(self, connector: Connector, query: Query, last: Marks | None) -> "Marking":
        last, dates = last or Marks(0), {name for name, kind in self._kinds.items() if kind == "date"}
        marks = Marks(now(), sorted(dates.union(last.dates)), dict(last.numbers), last.delta_token)
        # Pages come in key order. Another number can rise behind the scan while a later page shows a higher.
        rising = [name for name, kind in self._kinds.items() if kind != "date" and [name] != list(query.key)]
        ceilings = {name: await connector.highest(query, name) for name in rising}
        return Marking(marks, last, ceilings, self._readers, self._scope)

    def _checked(self, test: Comparison, place: Place) -> Condition:
        if test.op != "since_last_run":
            return test
        name = own_name(test.field)
        self._readers[name] = compile_path(test.field, self._scope, place.at("field"))
        declared = searched_field(name, self._scope.record_type, self._scope)
        if declared:
            self._kinds[name] = declared.kind
        is_date = declared.kind == "date" if declared else not self._scope.record_type
        if ("[" in name and not (self._watches_rows and is_date)) or (
            declared and (declared.is_list or declared.kind not in ("date", "integer", "decimal"))
        ):
            place.at("op").error(
                f"a position cannot advance on {name}", "choose one of the record's dates or numbers"
            )
        if test.value is not None:
            place.at("value").error("since_last_run takes no value", "remove it")
        if declared and declared.kind == "date" and self._created:
            self._scope.reads.fields.add(self._created)
        return EVERYTHING

    def _since(self, test: Comparison, last: Marks) -> Condition:
        name = own_name(test.field)
        if test.op != "since_last_run":
            return test
        unset: Condition = comparison(name, "is_empty")
        if name in last.numbers:
            return either(comparison(name, "at_least", last.numbers[name]), unset)
        if name not in last.dates or last.started_at > now():  # the clock was ahead
            return EVERYTHING
        day = last.reads_from(self._scope.zone).isoformat()
        if "." in name and self._scope.record_type:  # a nested record: it has changed, or it is new
            created = f"{name.rpartition('.')[0]}.{self._created}"
            dates = [
                one for one in (name, created) if searched_field(one, self._scope.record_type, self._scope)
            ]
            if dates:
                return either(*(comparison(one, "at_least", day) for one in dates))
        if self._created:  # a new record may have no change date yet
            new = either(comparison(self._created, "at_least", day), comparison(self._created, "is_empty"))
            unset = both(unset, new)
        return either(comparison(name, "at_least", day), unset)


@dataclass
class Marking:
    """Moves the marks along with a scan."""

    marks: Marks
    _last: Marks
    _ceilings: dict[str, Any]
    _readers: dict[str, Callable[[Message], Any]]
    _scope: Scope
    _has_token: bool = False
    _top: dict[str, list[Any]] = field(default_factory=dict)  # the highest values so far, falling

    def note(self, page: Page) -> None:
        marks = self.marks
        # The first: a later one would pass over changes to read pages.
        if page.delta_token and not self._has_token:
            marks.delta_token, self._has_token = page.delta_token, True
        for name, read in self._readers.items():
            if name in marks.dates:
                continue
            values = [read({"OriginalPayload": record}) for record in page.records]
            if numbers := [value for value in values if type(value) in (int, Decimal)]:
                self._advance(name, numbers)
            elif any(isinstance(typed_constant(value, None, self._scope), date) for value in values):
                marks.dates.append(name)

    def _advance(self, name: str, numbers: list[Any]) -> None:
        """No further than the run before has read, so a number has until the run after next to commit."""
        if isinstance(ceiling := self._ceilings.get(name), int | Decimal):
            numbers = [min(number, ceiling) for number in numbers]
        top = self._top[name] = sorted(self._top.get(name, []) + numbers, reverse=True)[:OVERLAP]
        self.marks.highest[name] = top[0]
        if len(top) == OVERLAP:
            start = min(top[-1], self._last.highest.get(name, top[-1]))
            self.marks.numbers[name] = max(start, self._last.numbers.get(name, start))
