"""Compiles mappings from YAML text, as a route file gives them."""

from dataclasses import replace
from datetime import UTC, datetime
from textwrap import dedent

from waybill.config import json_codec
from waybill.config.conditions import Conditions
from waybill.config.findings import Place
from waybill.config.mappings import Mapping
from waybill.config.model import Model, parse_model
from waybill.config.settings import Separators, Settings
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.config.tables import Table
from waybill.config.yaml_file import parse_yaml
from waybill.mapping import Reads, Scope, compile_conditions, compile_document

KEYS = {("target_key", "items", "A1"): "4711", ("source_key", "items", "4711"): "A1"}
SCOPE = Scope(
    settings=Settings(environment="Test", timezone="Europe/Berlin"),
    tables={
        "groups": Table(entries={"100": "tools"}),
        "packs": Table(entries={"box": "12", "half": "0,5"}, default=1),
    },
    routes=["items"],
    find_key=lambda *question: KEYS.get(question),
    now=lambda: datetime(2026, 3, 5, 23, 30, tzinfo=UTC),
)
GERMAN = Settings(timezone="Europe/Berlin", separators=Separators(decimal=",", thousands="."))

BATCH = RecordType({"Number": FieldInfo("text"), "Quantity": FieldInfo("decimal")})
LINE = RecordType(
    {
        "ItemCode": FieldInfo("text"),
        "Price": FieldInfo("decimal"),
        "Batches": FieldInfo("object", "Batch", is_list=True),
    }
)
ORDER = RecordType(
    {
        "CardCode": FieldInfo("text"),
        "DocNum": FieldInfo("integer"),
        "DocTotal": FieldInfo("decimal"),
        "DocDate": FieldInfo("date"),
        "DocTime": FieldInfo("time"),
        "Printed": FieldInfo("boolean"),
        "Cancelled": FieldInfo("enum", "YesNo"),
        "Lines": FieldInfo("object", "Line", is_list=True),
    }
)
TYPED = {
    "structure": Structure(
        {"Orders": "Order"}, {"Order": ORDER, "Line": LINE, "Batch": BATCH}, {"YesNo": ("tYES", "tNO")}
    ),
    "record_type": ORDER,
}


class Rows(Model):
    mappings: list[Mapping]


class Filter(Model):
    filter: Conditions


def scope_with(**changes):
    return replace(SCOPE, **{"reads": Reads(), **changes})


def parsed(model, text):
    """The model's one field and its place. Line 1 of the file is line 1 of the text."""
    (name,) = model.model_fields
    lines = dedent(text).strip().replace("\n", "\n  ")
    place = parse_yaml(lines and f"  {lines}", Place("route.yaml"))
    wrapper = parse_yaml(f"{name}: null", Place("route.yaml")).document
    wrapper[name] = place.document
    place = replace(place, document=wrapper)
    return getattr(parse_model(model, wrapper, place), name), place.at(name)


def compile_rows(rows, **changes):
    mappings, place = parsed(Rows, rows)
    return compile_document(mappings, scope_with(**changes), place), place.findings


def findings(rows, **changes):
    return compile_rows(rows, **changes)[1]


def mapper(rows, **changes):
    compiled, found = compile_rows(rows, **changes)
    assert found == []
    return compiled


def message(record, **parts):
    return {"OriginalPayload": json_codec.decode(record) if isinstance(record, str) else record, **parts}


def mapped(rows, record="{}", parts=None, **changes):
    return mapper(rows, **changes)(message(record, **(parts or {})))


def document(rows, record="{}", parts=None, **changes):
    result = mapped(rows, record, parts, **changes)
    assert result.errors == []
    return result.document


def errors(result):
    return [(error.target, error.message) for error in result.errors]


def compile_filter(text, any_element=False, **changes):
    conditions, place = parsed(Filter, text)
    return compile_conditions(
        conditions, scope_with(**changes), place, any_element=any_element
    ), place.findings


def holds(text, record, **changes):
    compiled, found = compile_filter(text, **changes)
    assert found == []
    return compiled(message(record))


def wire(value):
    """JSON text, which tells 1.10 from 1.1 and true from 1."""
    return json_codec.encode(value).decode()
