"""The JSON Schema and the reference page, both made from the transformations' definitions."""

from inspect import cleandoc
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import BeforeValidatorFunctionSchema, StringSchema

from waybill.config.model import as_list
from waybill.mapping.transformations.base import Example
from waybill.mapping.transformations.catalogue import BY_NAME, GROUPS, Definition

_INTRODUCTION = """\
# Transformations

<!-- Generated from mapping/transformations by waybill.mapping.render_reference(). -->

A row's `transform` is a list. Each entry works on the result of the one before, and an empty value
skips the rest. Those under Generate produce their own value: they stand first, in a row without `from`
or `value`. [Mapping](mapping.md) explains operands, conditions and date patterns.

The examples run at 2026-03-05 23:30 UTC in the environment Test and the zone Europe/Berlin. The table
`groups` maps 100 to tools, and the route `items` has recorded the key 4711 for A1.
"""


class YamlSchema(GenerateJsonSchema):
    """Describes the short forms that the models accept, too."""

    def function_before_schema(self, schema: BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is as_list and "items" in described:
            return {"anyOf": [described, described["items"]]}
        return described

    def str_schema(self, schema: StringSchema) -> JsonSchemaValue:
        """Where text is expected, a number needs no quotes."""
        return {**super().str_schema(schema), "type": ["string", "number"]}


def transformation_schema() -> dict[str, Any]:
    """The JSON Schema of one entry of `transform`. Its `$defs` belong at the root of an enclosing schema."""
    references, shared = models_json_schema(
        [(definition, "validation") for definition in BY_NAME.values()], schema_generator=YamlSchema
    )
    forms: list[dict[str, Any]] = []
    for definition in BY_NAME.values():
        reference = references[definition, "validation"]
        described = {"description": _description(definition)}
        if not definition.needs_options():
            forms.append({"const": definition.name, **described})
        if definition.takes_argument():
            forms.append(reference)
        else:
            block = {"properties": {definition.name: reference}, "required": [definition.name]}
            forms.append({"type": "object", **block, "additionalProperties": False, **described})
    return {"anyOf": forms, **shared}


def render_reference() -> str:
    """The text of docs/transformations.md."""
    overview = [
        [group, ", ".join(f"[`{one.name}`](#{one.name})" for one in definitions)]
        for group, definitions in GROUPS.items()
    ]
    parts = [_INTRODUCTION.rstrip(), _table(["Group", "Transformations"], overview)]
    for group, definitions in GROUPS.items():
        parts.append(f"## {group}")
        for definition in definitions:
            parts += _section(definition)
    return "\n\n".join(parts) + "\n"


def _description(definition: Definition) -> str:
    return cleandoc(definition.__doc__ or "")


def _section(definition: Definition) -> list[str]:
    parts = [f"### {definition.name}", _description(definition)]
    options = []
    for name, field in definition.model_fields.items():
        default = (
            "required" if field.is_required() else "none" if field.default is None else f"`{field.default}`"
        )
        options.append([f"`{field.alias or name}`", default, field.description or ""])
    if options:
        parts.append(_table(["Option", "Default", "Meaning"], options))
    return [*parts, _table(["Entry", "Given", "Result"], [_example(one) for one in definition.examples])]


def _example(example: Example) -> list[str]:
    given = [f"`{example.given}`"] if example.given else []
    if example.record != "{}":
        given.append(f"the record `{example.record}`")
    if example.fails:
        result = f"fails: {example.fails}"
    elif example.matches:
        result = f"text that matches `{example.matches}`"
    else:
        result = f"`{example.gives}`" if example.gives else "empty"
    return [f"`{example.entry}`", " and ".join(given), result]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
