import json
from decimal import Decimal
from textwrap import dedent, indent

import pytest
from click.testing import CliRunner

import waybill
from waybill.cli import cli
from waybill.config.structure import Structure
from waybill.config.systems import system_named
from waybill.state.folder import cache_structure

SETTINGS = """\
connections:
  erp: {type: service_layer, url: "https://erp.invalid/b1s/v2", company: C, username: u, password: "${UNSET}"}
  shop: {type: rest, url: "https://shop.invalid/api"}
"""
EXPORT = "source: {connection: erp, endpoint: Items, key: ItemCode}\ntarget: shop\n"


class Desk:
    """A project without systems or secrets."""

    def __init__(self, folder):
        self.folder = folder
        self.write("waybill.yaml", SETTINGS)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_bytes(text.encode())
        return str(path)

    def steps(self, text, head=EXPORT):
        """With the usual head, the first step starts on line 4."""
        self.write("routes/items.yaml", f"{head}steps:\n{dedent(text).lstrip()}")
        return waybill.load(self.folder).route("items")

    def rows(self, text, head=EXPORT):
        """With the usual head, the first row is on line 7."""
        rows = indent(dedent(text).strip(), "    ")
        return self.steps(f"- id: article\n  path: articles\n  mappings:\n{rows}\n", head)

    def know_structure(self, structure: Structure):
        cache_structure(self.folder, system_named("https://erp.invalid/b1s/v2 (company C)"), structure)

    @property
    def route_text(self):
        return (self.folder / "routes/items.yaml").read_bytes().decode()

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def command(self, *arguments, typed=None):
        arguments = [*arguments, "--project", str(self.folder)]
        return CliRunner().invoke(cli, arguments, input=typed, catch_exceptions=False)

    def json(self, *arguments, typed=None):
        result = self.command(*arguments, "--json", typed=typed)
        return result.exit_code, json.loads(result.stdout, parse_float=Decimal)


@pytest.fixture
def new_desk(tmp_path):
    return lambda name: Desk(tmp_path / name)


@pytest.fixture
def desk(new_desk):
    return new_desk("project")
