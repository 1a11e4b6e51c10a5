"""A project folder wired to a sandbox, used the way a person would use it."""

import json
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path
from textwrap import dedent
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

import waybill
from waybill.cli import cli
from waybill.config import json_codec

REPOSITORY = Path(__file__).parents[1]
SHARED = REPOSITORY.parent / "shared"
ROWS = [{"to": "sku", "from": "ItemCode", "key": True}, {"to": "name", "from": "ItemName"}]


def shared(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def when(field, op, value=None):
    return {"field": field, "op": op} | ({} if value is None else {"value": value})


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Site:
    def __init__(self, box, folder):
        self.box, self.erp, self.shop, self.folder = box, box.erp, box.shop, folder
        self.write(".env", f"ERP_PASSWORD={box.erp.password}\nSHOP_TOKEN={box.shop.token}\n")
        self.settings()
        self.route()
        self.workspace = waybill.load(folder)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(content) if isinstance(content, str) else json_codec.pretty(content), "utf-8")

    def settings(self, erp=None, shop=None, **settings):
        connections = {
            "erp": {
                "type": "service_layer",
                "url": self.erp.url("v2"),
                "company": self.erp.company,
                "username": self.erp.username,
                "password": "${ERP_PASSWORD}",
            }
            | (erp or {}),
            "shop": {
                "type": "rest",
                "url": self.shop.url,
                "auth": {"type": "bearer", "token": "${SHOP_TOKEN}"},
            }
            | (shop or {}),
        }
        self.write("waybill.yaml", {"timezone": "Europe/Berlin", "connections": connections} | settings)

    def connect(self, name, connection):
        """Adds a connection, or replaces it."""
        settings = json_codec.decode((self.folder / "waybill.yaml").read_text())
        settings["connections"][name] = connection
        self.write("waybill.yaml", settings)

    def route(self, route_id="items", *, source=None, step=None, rows=(), **route):
        """Items to articles, unless told otherwise. `rows` are added to the key and the name."""
        first_step = {"id": "article", "path": "articles/{{key}}", "mappings": [*ROWS, *rows]} | (step or {})
        content = {
            "source": {"connection": "erp", "endpoint": "Items"} | (source or {}),
            "target": "shop",
            "steps": [first_step],
        }
        self.write(f"routes/{route_id}.yaml", content | route)

    def rest_route(self, products, *, source=None, **route):
        """Copies the shop's `products` to its `articles`."""
        for product in products:
            self.shop.put("products", product["ItemCode"], product)
        rest = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "ItemCode"}
        self.route(source=rest | (source or {}), **route)

    def run(self, route_id="items", **options):
        """Activates and runs, with the systems' logs cleared first."""
        self.workspace.activate()
        self.erp.requests.clear()
        self.shop.requests.clear()
        return self.workspace.route(route_id).run(**options)

    def written(self):
        return sorted(unquote(request.target.rpartition("/")[2]) for request in self.shop.writes)

    def codes(self):
        return sorted(item["ItemCode"] for item in self.erp.records("Items"))

    def articles(self):
        return self.shop.records("articles")

    def command(self, *arguments):
        return CliRunner().invoke(cli, [*arguments, "--project", str(self.folder)], catch_exceptions=False)

    def json(self, *arguments):
        result = self.command(*arguments, "--json")
        return result.exit_code, json.loads(result.stdout, parse_float=Decimal)

    def spawn(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [sys.executable, "-m", "waybill", *arguments], cwd=self.folder, **pipes | options
        )

    def stored_text(self):
        """All that the state holds. Through DuckDB, because the files are compressed."""
        import duckdb

        text = ""
        for path in (self.folder / ".waybill").rglob("*.duckdb"):
            with duckdb.connect(path, read_only=True) as database:
                for (table,) in database.execute("SHOW TABLES").fetchall():
                    text += repr(database.execute(f"SELECT * FROM {table}").fetchall())
        return text


def counts(report):
    return {status: count for status, count in report.jobs.items() if count}
