"""Paths, conditions, transformations and lists, compiled to closures.

A mistake in what is compiled becomes a finding at its place and never raises.
"""

from waybill.mapping.conditions import compile_conditions
from waybill.mapping.document import (
    RECORDED_KEY,
    Mapped,
    RowFields,
    compile_document,
    compile_values,
    create_only_targets,
    key_is_generated,
    row_fields,
)
from waybill.mapping.lists import Elements, compile_elements
from waybill.mapping.operands import Argument, compile_operand, has_false_utc
from waybill.mapping.operators import compares_text, in_lower_case, typed_constant
from waybill.mapping.paths import compile_path, compile_plain_path
from waybill.mapping.scope import VALUES, Reads, Scope
from waybill.mapping.targets import parse_target
from waybill.mapping.values import (
    MappingFailed,
    Message,
    RowError,
    exact_copy,
    is_empty,
    show,
    to_text,
    without_z,
)
