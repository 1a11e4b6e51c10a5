"""A step's `verify`: what must hold of the record that the target has stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from waybill.config.conditions import AllOf, Comparison, Condition, Reference, Today
from waybill.config.findings import Place
from waybill.config.structure import RecordType, Structure
from waybill.mapping import Message, Scope, compile_conditions, compile_operand, is_empty, show
from waybill.mapping.path_syntax import is_singular
from waybill.mapping.paths import element_reader, resolve, value_reader
from waybill.planning.lookup import their_scope
from waybill.planning.narrowing import argument, changed, comparisons, rewritten


class Compared(NamedTuple):
    field: str
    op: str
    wanted: Any
    stored: Any  # of a path through a list: a value for each element
    holds: bool

    def __str__(self) -> str:
        expected = f"{self.op} {show(self.wanted)}" if "empty" not in self.op else self.op
        return f"the target has {show(self.stored)} in {self.field}, and the rule is: {expected}"


_Test = Callable[[Message, Any], Compared]


class Verifier:
    """A condition through a list must hold for every element. Comparing may raise MappingFailed."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        record_type: RecordType | None,
        structure: Structure | None,
        ours: Scope,
        place: Place,
    ) -> None:
        self._conditions, self._ours = conditions, ours
        self._theirs = replace(their_scope(structure, record_type, ours, "Steps"), every_element=True)
        self._tests: dict[int, _Test] = {}  # by the id of a comparison
        compile_conditions(rewritten(conditions, place, self._compile), self._theirs, place, any_element=True)
        self.trails = self._theirs.reads.below("OriginalPayload")

    def failures(self, message: Message, record: Any) -> list[Compared]:
        """Empty if the record is as it should be."""
        return list(self._failures(self._conditions, message, record))

    def wanted_in(self, fields: Sequence[str], message: Message) -> Any:
        """The value that one of these fields must equal, if a condition says so."""
        tests = (one for one in comparisons(self._conditions) if one.op == "equals" and one.field in fields)
        return next((self._tests[id(one)](message, {}).wanted for one in tests), None)

    def _failures(self, conditions: Sequence[Condition], message: Message, record: Any) -> Iterator[Compared]:
        for condition in conditions:
            if isinstance(condition, Comparison):
                if not (compared := self._tests[id(condition)](message, record)).holds:
                    yield compared
            elif isinstance(condition, AllOf):
                yield from self._failures(condition.all, message, record)
            elif all(each := [list(self._failures([one], message, record)) for one in condition.any]):
                yield from (failure for failures in each for failure in failures)

    def _compile(self, comparison: Comparison, place: Place) -> Condition:
        """Returns it as the target's scope reads it, with our value as its argument."""
        operand, handed_in = comparison.value, comparison
        if isinstance(operand, Reference):
            handed_in = changed(comparison, value=argument(operand.path, 0))
        wanted_of = compile_operand(
            "today" if isinstance(operand, Today) else operand, self._ours, place.at("value")
        )
        holds = compile_conditions([handed_in], self._theirs, Place(""), any_element=True)
        if not (path := resolve(comparison.field, self._theirs, Place(""))):
            return handed_in
        stored_of = value_reader(path) if is_singular(path.segments) else element_reader(path)

        def test(message: Message, record: Any) -> Compared:
            wanted = wanted_of(message)
            theirs = {"OriginalPayload": record, "Arguments": [wanted]}
            stored = stored_of(theirs)
            both_empty = comparison.op == "equals" and is_empty(wanted) and is_empty(stored)
            return Compared(comparison.field, comparison.op, wanted, stored, both_empty or holds(theirs))

        self._tests[id(comparison)] = test
        return handed_in
