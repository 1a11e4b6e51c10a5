"""The manual agrees with the product."""

import re
from textwrap import dedent

import pytest

from tests.reference_pages import render_commands
from tests.site import REPOSITORY
from waybill.api import Route, Workspace
from waybill.config import json_codec
from waybill.config.findings import Place
from waybill.config.route import Route as RouteFile
from waybill.config.settings import Settings
from waybill.config.yaml_file import parse_yaml

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# These pages have tests of their own, which run their examples.
RUN_ELSEWHERE = {
    "files.md",
    "tutorial.md",
    "mapping.md",
    "transformations.md",
    "trying-mappings.md",
    "shopware.md",
    "recipes-orders.md",
    "recipes.md",
}
BLOCKS = [
    pytest.param(block, id=f"{page.name} {number}")
    for page in PAGES
    if page.name not in RUN_ELSEWHERE
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL), 1)
]


def read(text):
    return parse_yaml(text, Place("block")).document


@pytest.mark.parametrize("block", BLOCKS)
def test_every_yaml_block_is_valid(site, block):
    """A block is laid over a working project, and checked against the sandbox's field structure."""
    site.workspace.fields()
    content = read(block)
    content = {"triggers": content} if isinstance(content, list) else content
    settings = read((site.folder / "waybill.yaml").read_text())
    web = {"type": "shopware", "url": "https://example.com", "client_id": "id", "client_secret": "${SECRET}"}
    known = {
        name: one | {"webhook_secret": "${HOOK}"}
        for name, one in {**settings["connections"], "web": web}.items()
    } | {"export": {"type": "files", "url": "out"}}
    site.write("waybill.yaml", settings | {"connections": known})
    if content.keys() <= Settings.model_fields.keys():
        named = {name: known.get(name, {}) | one for name, one in content.pop("connections", {}).items()}
        site.write("waybill.yaml", settings | content | {"connections": known | named})
    else:
        assert content.keys() <= RouteFile.model_fields.keys()
        step = {"id": "copy", "path": "copies", "mappings": [{"to": "event", "from": "EventType"}]}
        rest = {} if "dispatch" in content else {"target": "shop", "steps": [step]}
        source = {
            "connection": "erp",
            "endpoint": "Items",
            "change_filter": [{"field": "UpdateDate", "op": "since_last_run"}],
        }
        route = {"source": source | {"on_exit": "deactivate"}} | rest | content
        site.write("routes/documented.yaml", json_codec.pretty(route))
        for rule in content.get("dispatch", {}).get("rules", []):
            handed = {"connection": "shop", "origin": "dispatch", "key": "id"}
            site.write(f"routes/{rule['to']}.yaml", {"source": handed, "target": "shop", "steps": [step]})
        for trigger in content.get("triggers", []):
            if trigger["type"] == "after":
                site.route(trigger["route"])
    assert [str(finding) for finding in site.workspace.validate() if finding.severity == "error"] == []


def test_the_readmes_route_and_the_python_example_run(site, monkeypatch, capsys):
    site.write(
        "routes/items.yaml", re.search(r"```yaml\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)[1]
    )
    site.folder.rename(site.folder.with_name("my-sync"))
    monkeypatch.chdir(site.folder.parent)
    exec(re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)[1])
    assert capsys.readouterr().out.endswith("succeeded 40 []\n")


def test_the_list_of_invoices_is_whole_again_after_a_forced_run(site):
    section = (REPOSITORY / "docs/how-to.md").read_text("utf-8").partition("## Keep an Excel")[2]
    site.connect("export", read(re.search(r"`export: (.*?)`", section)[1]))
    route = dedent(re.search(r"```yaml\n(.*?) *```", section, re.DOTALL)[1])
    site.write("routes/list.yaml", route.replace(".xlsx", ".csv"))
    site.erp.add("Invoices", {"DocNum": 7, "CardName": "Example Ltd", "DocDate": "2026-03-04", "DocTotal": 5})
    site.run("list")
    (site.folder / "out/invoices.csv").unlink()
    site.run("list", force=True)
    heading, row = (site.folder / "out/invoices.csv").read_text().splitlines()
    assert (heading, row.removesuffix(".0")) == ("Number,Customer,Date,Total", "7,Example Ltd,2026-03-04,5")


def test_the_python_page_names_calls_that_exist():
    text = (REPOSITORY / "docs/python.md").read_text()
    for label, owner in [("The project", Workspace), ("A route", Route)]:
        names = re.findall(r"`(\w+)`", re.search(rf"\| {label} \|.*", text)[0])
        assert [name for name in names if not hasattr(owner, name)] == []


def test_the_command_reference_is_current():
    assert (REPOSITORY / "docs/commands.md").read_text() == render_commands(), "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (
                anchor
            )
