"""A project between two folders, and the reading of one file without a project's state."""

import asyncio
import io
import os
from contextlib import aclosing
from itertools import count

from openpyxl import Workbook

import waybill
from waybill.config import json_codec
from waybill.config.errors import WaybillError
from waybill.config.project import Project
from waybill.connectors.kinds import open_connector
from waybill.connectors.listings import FLAW, ORIGIN
from waybill.connectors.scans import complete_scan
from waybill.planning.route_plan import RoutePlan
from waybill.tasks.job import new_message

ROWS = [
    {"to": "sku", "from": "Article", "key": True},
    {"to": "name", "from": "Name"},
    {"to": "price", "from": "Price", "transform": ["to_decimal"]},
]
_seconds = count(1_700_000_000)


def price_list(*numbers, price="1.50"):
    return "Article,Name,Price\n" + "".join(f"A{number},Item {number},{price}\n" for number in numbers)


def workbook(rows, change=lambda sheet: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


def put(path, content):
    """Each file is a second newer than the one before, and long since whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (next(_seconds),) * 2)


def route(source=None, step=None):
    return {
        "source": {"connection": "in", "endpoint": "prices.csv", "key": "Article"} | (source or {}),
        "target": "out",
        "steps": [{"id": "file", "path": "{{key}}.json", "mappings": ROWS} | (step or {})],
    }


def settings(connections=None, **others):
    folders = {name: {"type": "files", "url": name} for name in ("in", "out")}
    return {"connections": folders | (connections or {})} | others


class Folders:
    def __init__(self, root, source=None, step=None, connections=None, **others):
        self.root, self.inbox, self.out = root, root / "in", root / "out"
        self.inbox.mkdir()
        put(root / "waybill.yaml", json_codec.pretty(settings(connections, **others)))
        put(root / "routes/prices.yaml", json_codec.pretty(route(source, step)))
        self.workspace = waybill.load(root)
        self.workspace.activate()
        self.route = self.workspace.route("prices")

    def run(self, content=None, **options):
        if content is not None:
            put(self.inbox / "prices.csv", content)
        return self.route.run(**options)

    def written(self):
        return {file.stem: json_codec.decode(file.read_bytes()) for file in self.out.glob("*.json")}

    def cases(self):
        return {case.key: case.reason for case in self.workspace.cases()}


def read(root, content, name="prices.csv", *, source=None, rows=ROWS, **others):
    """The documents, with its message in place of a record that gets a case; or the file's message."""
    put(root / "in" / name, content)
    files = {"r": ("r", json_codec.pretty(route({"endpoint": name} | (source or {}), {"mappings": rows})))}
    project = Project(root, json_codec.pretty(settings(**others)), files, {})
    parsed, place = project.route("r", [])
    plan = RoutePlan(project, parsed, place, {})
    assert not place.findings

    async def scan():
        async with aclosing(open_connector("in", project.settings.connections["in"], root)) as connector:
            return [
                one async for page in complete_scan(connector, plan.source.query()) for one in page.records
            ]

    def mapped(record):
        result = plan.steps[0].document(new_message(record))
        problem = record.get(FLAW) or (result.errors and result.errors[0].message)
        return f"{problem} ({record[ORIGIN]})" if problem else result.document

    try:
        return list(map(mapped, asyncio.run(scan())))
    except WaybillError as error:
        return str(error)
