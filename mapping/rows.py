"""A simple mapping row: its source, chain, condition and empty behaviour."""

from waybill.config.conditions import Reference
from waybill.config.findings import Place
from waybill.config.mappings import Fallback, Row
from waybill.mapping.conditions import compile_conditions
from waybill.mapping.operands import compile_constant, compile_operand, compile_source
from waybill.mapping.scope import Scope
from waybill.mapping.slots import LEFT_OUT, SKIPPED, Slot, stand_in_for
from waybill.mapping.targets import Target
from waybill.mapping.transformations import compile_chain, differs_every_time, generates
from waybill.mapping.values import Getter, is_empty, nothing

RECORDED_KEY = "RecordedKey"  # in the message: a generated key that the record already has


def compile_row(row: Row, target: Target, scope: Scope, place: Place) -> Slot:
    compute = compile_chain(_source(row, scope, place), row.transform, scope, place.at("transform"))
    if row.key and differs_every_time(row.transform):
        compute = _generated_once(compute)
    if row.when:
        compute = _only_if(compile_conditions(row.when, scope, place.at("if")), compute)
    return Slot(row.to, target, compute, _stand_in(row, scope, place.at("empty")), row.required)


def _source(row: Row, scope: Scope, place: Place) -> Getter:
    has_value = "value" in row.model_fields_set and (row.value is not None or row.source is None)
    generated = generates(row.transform)
    if row.aggregate and row.source is None:
        place.at("aggregate").error(f"{row.aggregate} needs a path", "add `from`")
    if row.source is not None and has_value:
        place.at("value").error(
            "the row has both `from` and `value`", "for a default, write empty: {fallback: ...}"
        )
    elif generated and (row.source is not None or row.value is not None):
        place.at("transform", 0).error(
            "this transformation produces its own value", "remove `from` or `value`"
        )
    if row.source is not None:
        return compile_source(row.source, row.aggregate, scope, place)
    if has_value and not generated:
        _check_constant(row, place.at("value"))
        return compile_constant(row.value)
    if generated is False:
        place.error(
            f'the row for "{row.to}" has no source', "add `from`, `value` or a generating transformation"
        )
    return nothing


def _check_constant(row: Row, place: Place) -> None:
    if is_empty(row.value) and row.empty is None:
        place.warn(
            "an empty constant is left out", 'to send it, add empty: write_null or empty: {fallback: ""}'
        )
    elif isinstance(row.value, dict) and "from" in row.value:
        place.warn("this object is sent as it stands", "to read a field, put `from` in place of `value`")


def _generated_once(generate: Getter) -> Getter:
    return lambda message: message.get(RECORDED_KEY) or generate(message)


def _only_if(holds: Getter, compute: Getter) -> Getter:
    return lambda message: compute(message) if holds(message) else SKIPPED


def _stand_in(row: Row, scope: Scope, place: Place) -> Getter | None:
    if not isinstance(row.empty, Fallback):
        return stand_in_for(row.empty)
    read = compile_operand(row.empty.fallback, scope, place.at("fallback"))
    if not isinstance(row.empty.fallback, Reference):
        return read
    return lambda message: LEFT_OUT if is_empty(value := read(message)) else value
