import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.site import REPOSITORY, shared
from waybill.mapping.transformations.catalogue import BY_NAME
from waybill.workbench.schema import file_schema

PATTERNS = {"route": "routes/*.yaml", "settings": "waybill.yaml", "test": "tests/*.yaml"}


def complaints(kind, document):
    return [error.message for error in Draft202012Validator(file_schema(kind)).iter_errors(document)]


def route_with(*rows):
    step = {"id": "a", "path": "a", "mappings": [yaml.safe_load(row) for row in rows]}
    return {"source": {"connection": "erp", "endpoint": "Items"}, "target": "shop", "steps": [step]}


@pytest.mark.parametrize("kind", PATTERNS)
def test_the_shipped_projects_fit_the_written_schema(desk, kind):
    desk.command("schema", "--write")
    schema = json.loads((desk.folder / f"schemas/{kind}.json").read_text("utf-8"))
    assert schema == json.loads(desk.command("schema", kind).stdout)
    Draft202012Validator.check_schema(schema)
    projects = [REPOSITORY / "waybill/demo_project", REPOSITORY / "examples/web-shop"]
    files = [path for project in projects for path in project.glob(PATTERNS[kind])]
    assert files
    for path in files:
        Draft202012Validator(schema).validate(yaml.safe_load(path.read_text("utf-8")))


def test_the_examples_of_the_interface_fit():
    settings, route = re.findall(r"```yaml\n(.*?)```", shared("interface.md").read_text("utf-8"), re.DOTALL)
    assert complaints("settings", yaml.safe_load(settings)) == []
    assert complaints("route", yaml.safe_load(route)) == []


def test_every_transformation_and_short_form_fits():
    entries = [example.entry for definition in BY_NAME.values() for example in definition.examples]
    short = "{to: 1, from: A, required: business, if: {field: A, op: is_empty}}"
    assert complaints("route", route_with(short, *(f"{{to: a, transform: {one}}}" for one in entries))) == []


@pytest.mark.parametrize(
    "row",
    [
        "{to: a, form: A}",
        "{to: a, from: A, transform: [trimm]}",
        "{to: a, from: A, transform: [{replace: {serch: x}}]}",
        "{list: a, from: A, mappings: [{to: b, from: B, transform: [{rund: 2}]}]}",
        "{to: a, from: A, if: [{field: A, op: equal, value: 1}]}",
    ],
)
def test_a_misspelling_does_not_fit(row):
    assert len(complaints("route", route_with(row))) == 1
