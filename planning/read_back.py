"""What a reconcile reads of a step's records, and where."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from waybill.config.composite_keys import join_key, split_key
from waybill.config.findings import Place
from waybill.config.mappings import Mapping, Row
from waybill.config.route import ReadingBack, Step
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Query
from waybill.connectors.read_back import ReadBack
from waybill.mapping import MappingFailed, Message, compile_plain_path, is_empty, to_text
from waybill.mapping.targets import by_target, element_mappings
from waybill.mapping.transformations.catalogue import differs_every_time
from waybill.planning.finder import listed
from waybill.planning.lookup import their_scope
from waybill.planning.narrowing import both, comparison, narrowing
from waybill.planning.step_document import read_by
from waybill.planning.step_plan import Call, StepPlan

Trail = tuple[str, ...]

_ENDS_IN_ITS_KEY = re.compile(r"[^{]*(/|\('?)\{\{[^{}]*\}\}('?\))?/?(\?[^{]*)?")
_LIST_IT = "name its list as `read_back.list`"


class ReadBackPlan:
    def __init__(self, step: Step, plan: StepPlan, kind: Kind[Any], place: Place) -> None:
        options = step.read_back if isinstance(step.read_back, ReadingBack) else ReadingBack()
        rules = kind.read_back(step, plan.target) if step.read_back else "it has `read_back: false`"
        self.rules = ReadBack("single") if isinstance(rules, str) else rules
        self._step, self._plan, self._call = step, plan, _reading_call(plan)
        own_key = [plan.key_row.to] if plan.key_row else plan.key_names or ["id"]
        self.key_fields: Sequence[str] = self.rules.key or own_key
        self._key_readers = [compile_plain_path(name, Place("")) for name in self.key_fields]
        self.record_in_answer = compile_plain_path(options.record or "$", place.at("record"))
        self._records: Callable[[Any], Any] = listed
        if options.records:
            self._records = compile_plain_path(options.records, place.at("records"))
        self.trails = frozenset(_trails(step.mappings)) | plan.scope.reads.below("Steps", plan.id)
        self.trails |= plan.verifier.trails if plan.verifier else frozenset()
        self.field_names = frozenset(trail[0] for trail in self.trails if trail)
        self.replaces = plan.update is not None and plan.update.method == "PUT" and not plan.target.upserts

        text = (step.update and step.update.path) or step.path
        self.names_record = "{{" not in text or _ENDS_IN_ITS_KEY.fullmatch(text) is not None
        self.collection = re.split(r"[{?(]", text)[0].strip("/")
        self.has_path = bool(plan.target.address or self._call)
        can_search = self.names_record and plan.target.record_type is not None
        self.is_keyed = self.rules.by != "single" or self.has_path  # else only `find` leads to a record
        unseen = [(name,) for name in self.rules.write_only if (name,) in self.trails]
        self.has_unseen_fields, self.unowned = bool(unseen), [*plan.create_only, *unseen]
        steady = {
            row.to for row in step.mappings if isinstance(row, Row) and not differs_every_time(row.transform)
        }
        gives_key = bool(plan.target.key_fields) and steady.issuperset(plan.target.key_fields)
        # It is no document, and its key or `find` keeps it from being there twice.
        self.is_unique = not plan.target.created_once and (gives_key or bool(plan.finder and plan.update))
        overwrites = plan.create.repeatable and not (plan.generates_key or plan.target.action)
        self.is_safe_to_create = self.is_unique or overwrites
        self.by = "single" if self.rules.by == "search" and not can_search else self.rules.by
        self.why_not = rules if isinstance(rules, str) else self._why_not(step)
        if step.verify and (self.why_not or not self.is_keyed):
            why = self.why_not or "its records have no address"
            place.warn(f"this step's records cannot be verified: {why}", "each of them would get a case")
        if options.list and self.rules.by != "list":
            place.at("list").error(
                "Waybill knows how to list the records of this kind of system", "remove it"
            )

    def _why_not(self, step: Step) -> str | None:
        if self._plan.create.method == "DELETE":
            return "it deletes"
        if self.by == "list":
            has_key = self._plan.key_row or self._plan.key_in_answer or self._plan.path.has_data
            return None if has_key or step.find else "its records have no key"
        if self.by == "single" and not (self.has_path or (step.find and not step.graphql)):
            return f"it has no path at which one record can be read; {_LIST_IT}"
        return None

    @cached_property
    def delete_fields(self) -> set[str]:
        """Those whose row asks whether it is a Delete."""
        rows = (row for row in self._step.mappings if isinstance(row, Row) and not row.create_only)
        asked = ((row.to, read_by([row], self._plan.scope)) for row in rows)
        return {name for name, reads in asked if reads.event_type and not reads.create_or_change}

    def key_of(self, record: Any) -> str | None:
        """Of a record of the target, or of our document."""
        parts = [read(record) for read in self._key_readers]
        if len(parts) == 1 and type(parts[0]) is str:
            return parts[0] or None
        try:
            return None if any(map(is_empty, parts)) else join_key(list(map(to_text, parts)))
        except MappingFailed:
            return None

    def path(self, message: Message, key: str) -> str:
        if address := self._plan.target.address:
            return address(key)
        assert self._call
        return self._call.path(message, key)

    def query(self, keys: Sequence[str] = ()) -> Query:
        """For the records with these keys, or all."""
        plan, target = self._plan, self._plan.target
        whole = plan.role.response_needed or target.created_once or self.by != "search"
        scope = their_scope(None, target.record_type, plan.scope, "Steps")
        wanted = (split_key(key, len(self.key_fields)) for key in keys)
        alternatives = [
            both(
                *(comparison(name, "equals", part) for name, part in zip(self.key_fields, parts, strict=True))
            )
            for parts in wanted
            if parts
        ]
        return Query(
            self.rules.endpoint or self.collection,
            self.key_fields,
            None if whole else self.field_names,
            target.record_type,
            self._records,
            alternatives=narrowing(alternatives, target.record_type, scope),
            thorough=True,
            trails=self.trails,
            options=target.options,
        )


def _reading_call(plan: StepPlan) -> Call | None:
    """The one whose path is that of a record."""
    calls = [call for call in (plan.update, plan.create) if call and not call.graphql]
    return next(
        (
            call
            for call in calls
            if call.method in ("PUT", "PATCH") and (call.needs_key or plan.path.has_data)
        ),
        None,
    )


def _trails(mappings: Sequence[Mapping]) -> Iterator[Trail]:
    for target, rows in by_target([row for row in mappings if not row.create_only]).items():
        yield target
        yield from ((*target, *inner) for inner in _trails(element_mappings(rows)))
