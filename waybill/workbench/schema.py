"""JSON Schemas of the project's files, for completion in editors."""

from pathlib import Path
from typing import Any

from waybill.config import json_codec
from waybill.config.errors import ConfigError
from waybill.config.model import Model
from waybill.config.route import Route
from waybill.config.settings import Settings
from waybill.mapping import transformation_schema
from waybill.mapping.transformations.reference import YamlSchema
from waybill.workbench.saved_tests import SavedTests

_MODELS: dict[str, type[Model]] = {"route": Route, "settings": Settings, "test": SavedTests}


def file_schema(kind: str) -> dict[str, Any]:
    schema = _MODELS[kind].model_json_schema(schema_generator=YamlSchema)
    if kind == "route":  # the models leave `transform` open, since `mapping` checks it
        transformation = transformation_schema()
        definitions = schema["$defs"]
        definitions |= transformation.pop("$defs") | {"Transformation": transformation}
        one = {"$ref": "#/$defs/Transformation"}
        definitions["Row"]["properties"]["transform"] = {"anyOf": [{"type": "array", "items": one}, one]}
    return {"$schema": YamlSchema.schema_dialect, **schema}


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
