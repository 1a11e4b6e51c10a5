"""The data filter: conditions on a record's own fields, on its collections and on linked objects."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from waybill.config.conditions import Comparison, Condition, Reference
from waybill.config.findings import Place
from waybill.config.model import as_list
from waybill.config.route import ConfiguredLink
from waybill.config.structure import Link, RecordType
from waybill.connectors.protocols import Connector
from waybill.mapping import MappingFailed, Message, Scope, compile_conditions, compile_path, show
from waybill.planning.lookup import Lookup, scope_of
from waybill.planning.narrowing import (
    EVERYTHING,
    argument,
    changed,
    comparison,
    comparisons,
    own_name,
    rewritten,
)

Verdict = bool | MappingFailed
_Branch = tuple[Lookup, Callable[[Message], Any]]  # a link's records, and our values that lead to them


class RecordFilter:
    """A condition through a collection or a link holds when one element or linked record meets it."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        scope: Scope,
        place: Place,
        links: Sequence[ConfiguredLink] = (),
        first: "RecordFilter | None" = None,  # a record must pass that one too
    ) -> None:
        # These may follow a link that only the field structure knows.
        self.unresolved: list[Place] = list(first.unresolved) if first else []
        self._scope, self._first = scope, first
        self._configured = {
            (own_name(link.collection or "").removesuffix("[*]"), link.name): link for link in links
        }
        self._branches: dict[str, _Branch] = {}
        self._linked: list[tuple[_Branch, RecordFilter]] = []
        self._own = own = rewritten(conditions, place, self._resolved)
        self.empty = not conditions
        # Each linked condition is decided first, and its verdict handed in as an argument.
        self._holds = compile_conditions(own, scope, place, any_element=True)

    async def verdicts(self, connector: Connector, records: Sequence[Any]) -> list[Verdict]:
        if self.empty:
            return [True] * len(records)
        linked = [await _follow(connector, branch, inner, records) for branch, inner in self._linked]
        verdicts: list[Verdict] = []
        for record, *decided in zip(records, *linked, strict=True):
            try:
                failure = next((one for one in decided if isinstance(one, MappingFailed)), None)
                verdicts.append(failure or self._holds({"OriginalPayload": record, "Arguments": decided}))
            except MappingFailed as error:
                verdicts.append(error)
        if self._first:
            before = await self._first.verdicts(connector, records)
            return [own if first is True else first for first, own in zip(before, verdicts, strict=True)]
        return verdicts

    def forget(self) -> None:
        """The linked records that it has read."""
        for (lookup, _), inner in self._linked:
            lookup.forget()
            inner.forget()
        if self._first:
            self._first.forget()

    def unmet(self, record: Any) -> str:
        """What the record holds in the fields of the first condition that it fails; empty for a link's."""
        message = {"OriginalPayload": record}
        own = (fields for holds, fields in self._each_alone if not holds(message))
        return (self._first and self._first.unmet(record)) or ", ".join(
            f"{name} is {show(read(message))}" for name, read in next(own, {}).items()
        )

    def unmet_fields(self, record: Any) -> set[str]:
        """The record's own fields in all conditions that it fails, but for a link's."""
        message = {"OriginalPayload": record}
        paths = (path for holds, fields in self._each_alone if not holds(message) for path in fields)
        names = {re.split(r"[.\[]", own_name(path))[0] for path in paths}
        return names | self._first.unmet_fields(record) if self._first else names

    @cached_property
    def _each_alone(self) -> list[tuple[Callable[[Message], bool], dict[str, Callable[[Message], Any]]]]:
        scope, nowhere = self._scope, Place("")
        return [
            (
                compile_conditions([condition], scope, nowhere, any_element=True),
                {test.field: compile_path(test.field, scope, nowhere) for test in comparisons([condition])},
            )
            for condition in self._own
            if all(test.op != "is_present" for test in comparisons([condition]))
        ]

    def offline_verdict(self, record: Any) -> bool | None:
        """None where it takes the source to tell. Raises MappingFailed."""
        return None if self._linked else self._holds({"OriginalPayload": record, "Arguments": []})

    def _resolved(self, test: Comparison, place: Place) -> Condition:
        """Spreads over the collections on the path, and splits it at the first link."""
        names = own_name(test.field).split(".")
        record_type, walked = self._scope.record_type, list[str]()
        for index, written in enumerate(names):
            name = written.removesuffix("[*]")
            if link := self._link(walked, name, record_type):
                return self._linked_condition(test, place, walked, name, link, ".".join(names[index + 1 :]))
            field = record_type.fields.get(name) if record_type else None
            configured = any(collection == name for collection, _ in self._configured)
            spreads = index + 1 < len(names) and (field.is_list if field else configured)
            walked.append(f"{name}[*]" if spreads else written)
            record_type = (
                self._scope.structure.types.get(field.type_name) if field and self._scope.structure else None
            )
        if not self._scope.record_type and (
            test.op == "is_present" or any("[" not in one for one in walked[:-1])
        ):
            self.unresolved.append(place)
        if test.op == "is_present" and self._scope.record_type:
            place.at("field").unknown("link", names[-1], self._scope.record_type.links)
            return EVERYTHING
        if test.op == "is_present":
            return comparison(test.field, "is_not_empty")
        return changed(test, field=test.field if walked == names else ".".join(walked))

    def _link(self, walked: list[str], name: str, record_type: RecordType | None) -> Link | None:
        if link := self._configured.get((".".join(walked).replace("[*]", ""), name)):
            return Link(link.field, link.object, link.target_field)
        return record_type.links.get(name) if record_type and name not in record_type.fields else None

    def _linked_condition(
        self, test: Comparison, place: Place, walked: list[str], name: str, link: Link, rest: str
    ) -> Condition:
        if isinstance(test.value, Reference):
            place.at("value").error("a linked object's field is compared with a constant only")
        if not rest and test.op != "is_present":
            place.at("op").error(
                f"{name} is a link", f"use is_present, or name a field as in {name}.{link.target_field}"
            )
        if (path := ".".join([*walked, name])) not in self._branches:
            where = [comparison(link.target_field, "equals", Reference.model_validate({"from": link.field}))]
            theirs = scope_of(link.target_set, self._scope.structure, self._scope, place)
            lookup = Lookup(link.target_set, where, theirs, place)
            self._branches[path] = lookup, compile_path(".".join([*walked, link.field]), self._scope, place)
        lookup, _ = branch = self._branches[path]  # shared by all conditions that follow the link
        inner = changed(test, field=rest) if rest else comparison(link.target_field, "is_not_empty")
        self._linked.append((branch, RecordFilter([inner], lookup.scope, place)))
        return comparison(path, "is_present", argument(path, len(self._linked) - 1))


async def _follow(
    connector: Connector, branch: _Branch, inner: RecordFilter, records: Sequence[Any]
) -> list[Verdict]:
    lookup, read = branch
    values = [as_list(read({"OriginalPayload": record})) for record in records]
    found = iter(await lookup.find(connector, [[value] for one in values for value in one]))
    # A missing object has empty fields, so negations hold for it as they do for any empty value.
    linked = [[row for _ in one for row in as_list(next(found)) or [{}]] for one in values]
    distinct = {id(row): row for rows in linked for row in rows if not isinstance(row, MappingFailed)}
    decided = dict(zip(distinct, await inner.verdicts(connector, list(distinct.values())), strict=True))
    outcomes = ([decided.get(id(row), row) for row in rows] for rows in linked)  # a failure stands for itself
    return [True in one or next(filter(None, one), False) for one in outcomes]
