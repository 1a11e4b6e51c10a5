"""JSON Schemas of the project's files, for completion in editors."""

from contextlib import suppress
from functools import reduce
from inspect import cleandoc
from operator import or_
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core.core_schema import BeforeValidatorFunctionSchema, StringSchema

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.findings import Mistake
from waybill.config.model import Model, as_list
from waybill.config.registry import kind_names, registered
from waybill.config.route import Route
from waybill.config.settings import Settings
from waybill.mapping.transformations.catalogue import BY_NAME
from waybill.workbench.saved_tests import SavedTests

_MODELS: dict[str, type[Model]] = {"route": Route, "settings": Settings, "test": SavedTests}


def file_schema(kind: str) -> dict[str, Any]:
    model = _with_every_kind() if kind == "settings" else _MODELS[kind]
    schema = model.model_json_schema(schema_generator=YamlSchema)
    if kind == "route":  # the models leave `transform` open, since `mapping` checks it
        transformation = transformation_schema()
        definitions = schema["$defs"]
        definitions |= transformation.pop("$defs") | {"Transformation": transformation}
        one = {"$ref": "#/$defs/Transformation"}
        definitions["Row"]["properties"]["transform"] = {"anyOf": [{"type": "array", "items": one}, one]}
    return {"$schema": YamlSchema.schema_dialect, **schema}


def _with_every_kind() -> type[Model]:
    models = []
    for name in kind_names():
        with suppress(Mistake):  # it is a finding for the projects that use it
            models.append(registered(name).settings)
    connection: Any = Annotated[reduce(or_, models), Field(discriminator="type")]
    return create_model("Settings", __base__=Settings, connections=(dict[str, connection], {}))


def write_schemas(root: Path) -> list[str]:
    """Into the project's `schemas` folder. Returns the files' names."""
    files = {f"schemas/{kind}.json": file_schema(kind) for kind in _MODELS}
    try:
        (root / "schemas").mkdir(exist_ok=True)
        for name, schema in files.items():
            (root / name).write_text(json_codec.pretty(schema) + "\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"the schemas cannot be written: {error.strerror}") from None
    return list(files)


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
        described = {"description": cleandoc(definition.__doc__ or "")}
        if not definition.needs_options():
            forms.append({"const": definition.name, **described})
        if definition.takes_argument():
            forms.append(reference)
        else:
            block = {"properties": {definition.name: reference}, "required": [definition.name]}
            forms.append({"type": "object", **block, "additionalProperties": False, **described})
    return {"anyOf": forms, **shared}
