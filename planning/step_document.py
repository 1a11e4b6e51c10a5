"""A step's document, with the `values` that come before it and the `review` rules that may stop it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from waybill.config.findings import Place
from waybill.config.mappings import Mapping
from waybill.config.route import Review, Step
from waybill.mapping import (
    VALUES,
    Mapped,
    MappingFailed,
    Message,
    Reads,
    RowError,
    Scope,
    compile_conditions,
    compile_document,
    compile_path,
    compile_values,
    show,
)
from waybill.planning.templates import split_template

T = TypeVar("T")


def with_route_values(read: Callable[[Message], T], scope: Scope) -> Callable[[Message], T]:
    """For what a step asks of a message before its document is mapped."""
    if not scope.route_values:
        return read

    def read_with_values(message: Message) -> T:
        if errors := _route_values(scope, message):
            raise MappingFailed(f"{errors[0].target}: {errors[0].message}")
        return read(message)

    return read_with_values


def compile_step_document(
    step: Step, mappings: Sequence[Mapping], scope: Scope, place: Place
) -> tuple[Scope, Callable[[Message], Mapped]]:
    """With the scope that knows the step's values. Mapping a message leaves them in it."""
    scope, work_out = compile_values(step.values, scope, place.at("values"))
    document = compile_document(mappings, scope, place.at("mappings"))
    if not (scope.values or step.review):
        return scope, document
    rules = [_rule(rule, scope, place.at("review", index)) for index, rule in enumerate(step.review)]

    def map_message(message: Message) -> Mapped:
        if errors := _route_values(scope, message) or work_out(message):
            return Mapped({}, errors, None, {}, ())
        mapped = document(message)
        if message.get("EventType") != "Delete":  # a record that leaves must be switched off
            mapped.errors = [*(error for rule in rules for error in rule(message)), *mapped.errors]
        return mapped

    return scope, map_message


def read_by(mappings: Sequence[Mapping], scope: Scope) -> Reads:
    """By these rows alone. The scope's own count is that of the whole route."""
    probe = replace(scope, reads=Reads())
    compile_document(mappings, probe, Place(""))
    return probe.reads


def _route_values(scope: Scope, message: Message) -> list[RowError]:
    """Worked out once, by the first step that needs them."""
    return scope.route_values(message) if scope.route_values and VALUES not in message else []


def _rule(rule: Review, scope: Scope, place: Place) -> Callable[[Message], list[RowError]]:
    holds = compile_conditions(rule.when, scope, place.at("if"))
    (start, *texts), paths = split_template(rule.reason, place.at("reason"))
    readers = [compile_path(path, scope, place.at("reason")) for path in paths]

    def errors(message: Message) -> list[RowError]:
        try:
            if not holds(message):
                return []
        except MappingFailed as failure:
            return [RowError("review", str(failure))]
        parts = (show(read(message)) + text for read, text in zip(readers, texts, strict=True))
        return [RowError("review", start + "".join(parts), "review")]

    return errors
