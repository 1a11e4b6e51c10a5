import re
from pathlib import Path
from typing import get_args

import pytest

from tests.mapping.helpers import Rows, scope_with, wire
from tests.reference_pages import render_transformations
from waybill.config.conditions import Comparison, Operator, Reference, Today
from waybill.config.findings import Place
from waybill.config.mappings import FixedRow, ListMapping, Row
from waybill.config.tables import Table
from waybill.config.yaml_file import parse_yaml
from waybill.mapping import compile_document

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "mapping.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text[:30]
)
def test_example_of_the_manual(text):
    place = parse_yaml(text, Place("mapping.md"))
    example = place.document
    compiled = compile_document(
        Rows(mappings=example["mappings"]).mappings, scope_with(), place.at("mappings")
    )
    result = compiled({"OriginalPayload": example["record"]})
    assert (wire(result.document), result.errors, place.findings) == (wire(example["document"]), [], [])


def test_the_manual_names_every_option_and_operator():
    models = [Row, ListMapping, FixedRow, Comparison, Reference, Today, Table]
    options = [field.alias or name for model in models for name, field in model.model_fields.items()]
    assert [name for name in [*options, *get_args(Operator)] if f"`{name}`" not in MANUAL] == []


def test_the_reference_is_up_to_date():
    assert (DOCS / "transformations.md").read_text(encoding="utf-8") == render_transformations(), (
        "run `make reference`"
    )
