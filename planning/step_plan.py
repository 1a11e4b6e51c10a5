"""A step, compiled: its document, how it creates and updates, its key, and what confirms a write."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from msgspec import Struct, structs

from waybill.config import json_codec
from waybill.config.composite_keys import split_key
from waybill.config.conditions import Conditions
from waybill.config.connections import Connection
from waybill.config.findings import Place
from waybill.config.mappings import FixedRow, ListMapping, Mapping, Row
from waybill.config.route import KeyFromHeader, KeyFromMapping, KeyFromResponse, Step, Update
from waybill.config.secrets import is_secret_header
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.kinds import kind_of
from waybill.connectors.protocols import Answer, Bulk, Conventions
from waybill.mapping import (
    VALUES,
    Message,
    Reads,
    Scope,
    compile_conditions,
    compile_elements,
    compile_plain_path,
    create_only_targets,
    key_is_generated,
    parse_target,
    row_fields,
)
from waybill.planning.finder import Finder
from waybill.planning.lookup import their_scope
from waybill.planning.step_document import compile_step_document, read_by, with_route_values
from waybill.planning.templates import KEY, HeaderTemplate, PathTemplate
from waybill.planning.verifier import Verifier

AnswerTest = Callable[[Any], bool]
Block = TypeVar("Block", FixedRow, ListMapping)


class Call(Struct, frozen=True):
    method: str
    path: Callable[[Message, str | None], str]  # from the message and the key
    repeatable: bool
    needs_key: bool
    bulk: Bulk | None = None
    graphql: str | None = None
    key_to: tuple[str, ...] = ()  # where the document takes the key

    def with_key(self, document: Any, key: str | None) -> Any:
        return _placed(document, self.key_to, key) if self.key_to else document


@dataclass(frozen=True)
class Role:
    """A step's place in its route."""

    primary: bool
    last: bool
    response_needed: bool
    own_record: bool  # what it writes belongs to one source record alone


class StepPlan:
    def __init__(
        self,
        step: Step,
        role: Role,
        connection: Connection | None,
        structure: Structure | None,
        scope: Scope,
        place: Place,
    ) -> None:
        self.id, self.role = step.id, role
        _check_for_kind(step, connection, place)
        self.target = target = kind_of(connection).conventions(step, structure)
        self.success = _success(step, connection, scope, place)
        self.reads = step.mode == "read"
        self.sample_response = step.sample_response
        self.applies = compile_conditions(step.when, scope, place.at("if")) if step.when else None
        asked = _read_by_condition(step, scope)
        self.asks_event_type, self.asks_responses = asked.event_type, bool(asked.below("Steps"))
        if self.applies and asked.below(VALUES):
            self.applies = with_route_values(self.applies, scope)
        self.elements = None
        if step.for_each:
            elements = compile_elements(step.for_each, scope, place.at("for_each"))
            self.elements = elements._replace(groups=with_route_values(elements.groups, scope))
            scope = elements.scope

        mappings = checked_rows(step.mappings, target.record_type, structure, place.at("mappings"))
        scope, self.document = compile_step_document(step, mappings, scope, place)
        self.scope, self.in_order, self._rows = scope, step.in_order, step.mappings
        self.verifier = (
            Verifier(step.verify, target.record_type, structure, scope, place.at("verify"))
            if step.verify
            else None
        )
        self.create_only = create_only_targets(step.mappings)
        self.row_fields = row_fields(step.mappings) if target.pair_rows else {}
        self.key_row = next((row for row in step.mappings if isinstance(row, Row) and row.key), None)
        if self.key_row and step.find and target.upserts:  # a record that is adopted keeps its own key
            self.create_only.append((self.key_row.to,))
        self.other_rows = _other_rows(step, target, place.at("mappings"))
        self.resends = (
            compile_conditions(step.resend_if, scope, place.at("resend_if")) if step.resend_if else None
        )
        self.generates_key = key_is_generated(step.mappings)
        self.key_names_element = bool(self.elements and self.key_row and not self.generates_key)
        self.key_in_answer = _key_reader(step, place.at("key")) if step.key else target.key_in_answer
        self.key_names = [step.key.path.removeprefix("$.")] if isinstance(step.key, KeyFromResponse) else []
        self.one_record_each = role.own_record or target.created_once
        self.headers = {
            name: HeaderTemplate(text, scope, place.at("headers", name))
            for name, text in step.headers.items()
        }

        self.path = PathTemplate(step.path, scope, place.at("path"))
        method = step.method or target.create_method or ("PUT" if KEY in self.path.names else "POST")
        self.create = self._shaped(self._call(step, "GET" if self.reads else method, self.path), step, place)
        self.update = self._update(step, scope, place.at("update"))
        if self.update and step.update:
            self.update = self._shaped(self.update, step.update, place.at("update"))
        self.finder = Finder(step, target, structure, scope, place) if step.find else None
        self.bulks = list(
            dict.fromkeys(call.bulk for call in (self.create, self.update) if call and call.bulk)
        )
        patches = self.update is not None and (self.update.method == "PATCH" or target.needs_earlier)
        self.builds_on_earlier = role.response_needed or patches or bool(self.create_only or self.finder)
        self._check_key(step, place)
        self._check_requests(step, place)

    def may_show(self, fields: Collection[str]) -> bool:
        """Whether its document may depend on one of these fields of the record."""
        reads = self._read_by_rows
        is_indirect = any(trail[0] != "OriginalPayload" for trail in reads.trails)
        return is_indirect or reads.whole_payload or not reads.fields.isdisjoint(fields)

    @cached_property
    def _read_by_rows(self) -> Reads:
        return read_by(self._rows, self.scope)

    def key_in_record(self, record: Any) -> Any:
        """The key of a record that `find` has led to."""
        own = self.key_in_answer(Answer(200, {}, json_codec.encode(record))) if self.key_in_answer else None
        names = [*self.target.key_fields, *([self.key_row.to] if self.key_row else []), "id"]
        return own or next((record[name] for name in names if name in record), None)

    @cached_property
    def has_fields_read(self) -> bool:
        """Whether later steps read more of its response than the key."""
        keys = {(name,) for name in self.target.key_fields or self.key_names}
        return not self.scope.reads.below("Steps", self.id) <= keys

    def response_for(self, key: str | None) -> Any:
        """Stands in for a response that was never given, as after a 204 or a person's "it is there"."""
        names = self.target.key_fields or self.key_names
        parts = split_key(key, len(names)) if key else None
        fields = self.target.record_type.fields if self.target.record_type else {}
        numbers = {name for name in names if name in fields and fields[name].kind == "integer"}
        return parts and {
            name: int(part) if name in numbers and part.isdecimal() else part
            for name, part in zip(names, parts, strict=True)
        }

    def _call(self, step: Step, method: str, path: PathTemplate) -> Call:
        repeatable = method != "POST" or step.idempotent or self.target.upserts
        return Call(method, path.render, repeatable, KEY in path.names)

    def _shaped(self, call: Call, options: Step | Update, place: Place) -> Call:
        key_to = options.key_to if isinstance(options, Update) else None
        names = tuple(parse_target(key_to, place.at("key_to")) or ()) if key_to else ()
        call = structs.replace(
            call, graphql=options.graphql, key_to=names, needs_key=call.needs_key or bool(names)
        )
        if not (bulk := options.bulk):
            return structs.replace(call, bulk=self.target.bulk)
        path = PathTemplate(bulk.path, self.scope, place.at("bulk", "path"))
        if path.names or any(header.names for header in self.headers.values()):
            place.at("bulk").error("a bulk request serves many records", "remove its placeholders")
        if isinstance(options, Update) and not (names or self.key_row):
            place.at("bulk").error(
                "its rows would not say which records they are for", "add `key_to`, as in id"
            )
        wrap = tuple(parse_target(bulk.wrap, place.at("bulk", "wrap")) or ()) if bulk.wrap else ()
        results = compile_plain_path(bulk.results, place.at("bulk", "results")) if bulk.results else None
        atomic = self.target.atomic_bulk or bulk.atomic
        return structs.replace(call, bulk=Bulk(path.fixed_part, atomic, wrap, results, bulk.size))

    def _update(self, step: Step, scope: Scope, place: Place) -> Call | None:
        """How a record that the target has is written again; None if it cannot be."""
        if step.graphql and step.update:  # by its key, so it is safe to repeat
            path = PathTemplate(step.update.path or step.path, scope, place.at("path"))
            return Call("POST", path.render, step.idempotent or bool(step.update.key_to), False)
        if self.target.upserts and step.find and not step.update and (at := self.target.address):
            return Call(self.target.update_method, lambda _, key: at(key or ""), True, True, self.create.bulk)
        if self.target.updates_in_place:
            return self._call(step, self.target.update_method, self.path)
        derivable = self.key_in_answer and self.create.method == "POST" and not self.target.created_once
        if not step.update and (self.target.upserts or step.graphql or not derivable):
            return self.create if self.create.repeatable else None
        method = (step.update and step.update.method) or self.target.update_method
        text = step.update.path if step.update else None
        if text is None and (address := self.target.address):
            return Call(method, lambda _, key: address(key or ""), method != "POST" or step.idempotent, True)
        if text is None and self.path.names and (KEY in self.path.names or self.create.method != "POST"):
            text = step.path
        elif text is None:
            collection, mark, query = step.path.partition("?")
            text = collection.rstrip("/") + "/{{key}}" + mark + query
        call = self._call(step, method, PathTemplate(text, scope, place.at("path")))
        return _by_last_segment(call) if _key_is_address(step, text) else call

    def _check_key(self, step: Step, place: Place) -> None:
        if isinstance(step.key, KeyFromMapping) and not self.key_row:
            place.at("mappings").error("no row supplies the key", "mark one with `key: true`")
        elif step.key and not isinstance(step.key, KeyFromMapping) and self.key_row and not self.elements:
            place.at("key").error("a row is marked as the key, but the key's source is another", "remove one")
        elif self.create.needs_key and not self.key_row and not place.at("mappings").pruned:
            place.at("path").error("{{key}} needs a row that supplies the key", "mark one with `key: true`")
        elif self.update and self.update.needs_key and not (self.key_row or self.key_in_answer):
            place.at("update").error("an update needs the record's key", "give the step a `key`")

    def _check_requests(self, step: Step, place: Place) -> None:
        if self.target.problem:
            place.at("path").error(*self.target.problem.split("; ", 1))
        if (step.method == "GET") != self.reads and step.method:
            place.at("method").error("GET is for a step with `mode: read`, which uses no other method")
        if self.reads and (
            step.bulk or step.update or step.key or any(row is not self.key_row for row in step.mappings)
        ):
            place.at("mode").error(
                "a step that reads sends no document", "remove its mappings, key, update and bulk"
            )
        if self.reads and step.verify:
            place.at("verify").error("a step that reads stores nothing", "use `review` on the next step")
        if self.create.method in ("PUT", "DELETE") and not self.path.names and not step.bulk:
            place.at("path").error("every record would go to the same address", "end the path with /{{key}}")
        if step.bulk and ((step.find and not self.target.upserts) or isinstance(step.key, KeyFromHeader)):
            place.at("bulk").error(
                "`find` and a key from a header need one request for each record", "remove `bulk`"
            )
        if step.resend_if and (self.reads or not (self.update and self.update.repeatable)):
            place.at("resend_if").error("this step cannot safely write a record twice", "remove it")
        for name, header in self.headers.items():
            if is_secret_header(name) and not header.names:
                fix = "move it to the connection's headers, with a ${NAME} reference"
                place.at("headers", name).error("a route file is stored, so it must hold no secret", fix)


def _check_for_kind(step: Step, connection: Connection | None, place: Place) -> None:
    kind, update = kind_of(connection), step.update or Update()
    kind.check_step(step, place)
    if step.options is not None and connection and not kind.takes_options:
        place.at("options").error("this kind of connection takes no options here", "remove them")
    shaped = (
        step.graphql or update.graphql or update.bulk or (step.bulk and (step.bulk.wrap or step.bulk.results))
    )
    if shaped and connection and not kind.shapes_requests:
        place.error("`graphql`, `update.bulk`, `wrap` and `results` need a REST connection", "remove them")


def _other_rows(step: Step, target: Conventions, place: Place) -> dict[str, str]:
    """The lists whose rows in the target are watched."""
    rules: dict[str, str] = {}
    for index, row in enumerate(step.mappings):
        if isinstance(row, ListMapping) and row.other_rows:
            at = place.at(index, "other_rows")
            if not target.sees_other_rows or "." in row.target:
                at.error("the target's own rows of this list cannot be read", "remove it")
            elif rules.setdefault(row.target, row.other_rows) != row.other_rows:
                at.error(f"an earlier list with this target says {rules[row.target]}", "keep one of the two")
    return {name: rule for name, rule in rules.items() if rule != "keep"}


def _placed(document: Any, names: Sequence[str], value: Any) -> Any:
    """A copy with the value at that place."""
    block = document if isinstance(document, dict) else {}
    return block | {names[0]: _placed(block.get(names[0]), names[1:], value)} if names else value


def _read_by_condition(step: Step, scope: Scope) -> Reads:
    probe = replace(scope, reads=Reads())
    compile_conditions(step.when, probe, Place(""))
    return probe.reads


def _key_reader(step: Step, place: Place) -> Callable[[Answer], Any] | None:
    source = step.key
    if isinstance(source, KeyFromResponse):
        find = compile_plain_path(source.path, place.at("path"))
        return lambda answer: find(answer.json())
    if not isinstance(source, KeyFromHeader):
        return None
    name = source.name
    if source.use == "complete":
        return lambda answer: answer.headers.get(name)
    return lambda answer: _last_segment(answer.headers.get(name, ""))


def _key_is_address(step: Step, update_path: str) -> bool:
    """Within a path, a whole address would name another record, which a PUT would then create."""
    key = step.key
    whole = isinstance(key, KeyFromHeader) and key.use == "complete" and key.name.lower().endswith("location")
    return whole and "{{key}}" in update_path.partition("?")[0]


def _by_last_segment(call: Call) -> Call:
    return structs.replace(call, path=lambda message, key: call.path(message, key and _last_segment(key)))


def _last_segment(address: str) -> str:
    return unquote(urlsplit(address).path.rstrip("/").rpartition("/")[2])


def _success(step: Step, connection: Connection | None, scope: Scope, place: Place) -> AnswerTest | None:
    """The step's own conditions replace the connection's, whose mistakes are reported with the settings."""
    if step.success:
        return answer_test(step.success, scope, place.at("success"))
    conditions = kind_of(connection).success(connection)
    return answer_test(conditions, scope, Place("")) if conditions else None


def answer_test(conditions: Conditions, scope: Scope, place: Place) -> AnswerTest:
    own = their_scope(None, None, scope, "Steps")  # paths lead into the answer and nowhere else
    holds = compile_conditions(conditions, own, place)
    return lambda answer: holds({"OriginalPayload": answer, "EventType": None})


def checked_rows(
    mappings: Sequence[Mapping], record_type: RecordType | None, structure: Structure | None, place: Place
) -> list[Mapping]:
    """Against the target, which may drop an unknown field without a word. Adds its `required: technical`."""
    if not (record_type and structure):
        return list(mappings)
    return [_checked(row, record_type, structure, place.at(index)) for index, row in enumerate(mappings)]


def _checked(row: Mapping, record_type: RecordType, structure: Structure, place: Place) -> Mapping:
    is_list = isinstance(row, ListMapping)
    text, at = (row.target, place.at("list")) if isinstance(row, ListMapping) else (row.to, place.at("to"))
    field = target_field(parse_target(text, Place("")) or (), record_type, structure, at)
    if field is None:
        return row
    if is_list and not field.is_list and field.kind != "other":
        at.error(f'"{text}" is not a list in the target', "map it with `to`")
    if field.required and "technical" not in row.required:
        row = row.model_copy(update={"required": [*row.required, "technical"]})
    if not isinstance(row, ListMapping):
        return row
    inner = structure.types.get(field.type_name)

    def with_checked(block: Block, here: Place) -> Block:
        mappings = checked_rows(block.mappings, inner, structure, here.at("mappings"))
        return block.model_copy(update={"mappings": mappings})

    rows = [with_checked(fixed, place.at("rows", index)) for index, fixed in enumerate(row.rows)]
    return with_checked(row, place).model_copy(update={"rows": rows})


def target_field(
    names: Sequence[str], record_type: RecordType, structure: Structure, place: Place
) -> FieldInfo | None:
    """None where nothing is known about it."""
    if not names or names[0] == "$":
        return None
    field = record_type.fields.get(names[0])
    if field is None:
        place.unknown("target field", names[0], record_type.fields)
    elif len(names) > 1:
        inner = structure.types.get(field.type_name) if field.kind == "object" else None
        return target_field(names[1:], inner, structure, place) if inner else None
    return field
