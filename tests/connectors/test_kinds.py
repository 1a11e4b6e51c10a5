"""Other packages add kinds by entry point, and the core knows none of them."""

import os
import re
import subprocess
import sys
import tomllib
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from unittest import SkipTest

import pytest
from pydantic import Field

from tests.connectors import folder_kind
from tests.site import REPOSITORY, counts
from waybill.config import json_codec, registry
from waybill.config.connections import Connection, OptionalSecret, Secret
from waybill.config.errors import RecordNotFound, TryLater, WaybillError
from waybill.config.model import Model
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.conformance import Conformance, Subject
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Page
from waybill.workbench.schema import file_schema

EXAMPLE = REPOSITORY / "examples/connector"
CORE = ["config", "connectors", "delivery", "engine", "flows", "operations", "planning", "state", "tasks"]
CORE += ["waybill/service", "waybill/conformance"]
OWN_FILES = re.compile(r"connectors/(service_layer|shopware)/|config/registry.py")
NAMES = re.compile(
    r"service.?layer|shopware|\bsap\b|business one|\bb1s?\b|DocEntry|DocNum|CardCode|ItemCode|bost_|tYES"
    r"|isinstance\([^()]*RestConnection|\.type [!=]= \"rest\"",
    re.IGNORECASE,
)


def entry_points(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["entry-points"][registry.GROUP]


def connect_shop(site, connection):
    settings = json_codec.decode((site.folder / "waybill.yaml").read_text())
    settings["connections"]["shop"] = connection
    site.write("waybill.yaml", settings)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves what pip would leave of a package's entry points."""

    def install(package, points):
        (about := tmp_path / f"packages/{package}-1.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        lines = [f"[{registry.GROUP}]", *(f"{name} = {target}" for name, target in points.items())]
        (about / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(about.parent)
        return about.parent

    yield install
    registry.registered.cache_clear()


def test_the_core_names_no_system_and_asks_for_no_kind():
    files = [file for folder in CORE for file in (REPOSITORY / folder).rglob("*.py")]
    found = [
        f"{name}: {match[0]}"
        for file in files
        if not OWN_FILES.match(name := file.relative_to(REPOSITORY).as_posix())
        for match in NAMES.finditer(file.read_text())
    ]
    assert (found, len(files) > 100) == ([], True)


def test_our_own_kinds_are_entry_points_too():
    assert entry_points(REPOSITORY) == registry.OWN


def test_validation_imports_only_the_kinds_in_use_and_no_http_library(site):
    site.settings(erp={"outbox": True})
    site.route(triggers=[{"type": "event", "operations": ["changed"]}])
    code = (
        "import sys, waybill, waybill.config.registry as registry; registry.entry_points = None;"
        "waybill.load().validate(); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=site.folder, text=True).split()
    assert "waybill.connectors.rest_kind" in modules
    assert not {"waybill.connectors.shopware", "httpx", "aiohttp"} & set(modules)


def test_the_example_package_runs_a_route_and_keeps_its_secret(site, install, monkeypatch):
    install("corner", entry_points(EXAMPLE))
    monkeypatch.syspath_prepend(EXAMPLE)
    connect_shop(
        site,
        {
            "type": "corner_shop",
            "url": site.shop.url,
            "access_code": site.shop.token,
        },
    )
    assert (counts(site.run()), sorted(site.articles())) == ({"succeeded": 40}, site.codes())
    assert site.command("check", "shop").exit_code == 0
    assert site.shop.token not in site.stored_text()
    assert "access_code" in str(file_schema("settings"))


def test_the_example_package_passes_the_conformance_suite(install, tmp_path):
    path = os.pathsep.join(map(str, [install("corner", entry_points(EXAMPLE)), EXAMPLE]))
    command = [
        sys.executable,
        "-B",
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
        EXAMPLE,
    ]
    environment = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert re.search(r"\d\d passed, 1 skipped", result.stdout) and result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("packages", "words"),
    [
        ([{"folder": "tests.connectors.folder_kind:KIND"}], 'did you mean "folder"?'),
        ([{"foldr": "no_such_module:KIND"}], "cannot be loaded (ModuleNotFoundError"),
        ([{"foldr": "json:dumps"}], "cannot be loaded"),
        ([{"foldr": "one:KIND"}, {"foldr": "other:KIND"}], "is offered by one:KIND and other:KIND"),
    ],
)
def test_a_kind_that_is_unknown_or_broken_is_a_finding(site, install, packages, words):
    for number, points in enumerate(packages):
        install(f"package{number}", points)
    site.write("waybill.yaml", "connections:\n  out:\n    type: foldr\n    url: out\n")
    result = site.command("validate")
    assert re.search(rf"waybill.yaml:\d:\d: error: .*{re.escape(words)}", result.output), result.output


@pytest.fixture
def subject(install, tmp_path):
    install("folder", {"folder": "tests.connectors.folder_kind:KIND"})
    (tmp_path / "out/articles").mkdir(parents=True)
    rows = [{"to": "sku", "from": "name", "key": True}, {"to": "name", "from": "text"}]
    return Subject(
        {"type": "folder", "url": "out"},
        {"endpoint": "articles", "key": "sku", "fetch_one": "articles/{{key}}"},
        {"path": "articles/{{key}}", "mappings": rows},
        "sku",
        "name",
        unreachable={"url": "missing"},
        root=tmp_path,
    )


def failing_checks(subject):
    failed = []
    for number, name in enumerate(name for name in vars(Conformance) if name.startswith("test_")):
        try:
            with suppress(SkipTest):
                getattr(Conformance(), name)(replace(subject, prefix=f"N{number}-"))
        except (AssertionError, WaybillError):
            failed.append(name)
    return failed


def test_a_kind_without_http_conforms_and_runs_a_route(site, subject):
    assert failing_checks(subject) == []
    (site.folder / "out/articles").mkdir(parents=True)
    connect_shop(site, subject.connection)
    assert (counts(site.run()), len(list((site.folder / "out/articles").iterdir()))) == (
        {"succeeded": 40},
        40,
    )
    assert site.command("check", "shop").exit_code == 0
    (site.folder / "out").rename(site.folder / "moved")
    assert site.command("check", "shop").exit_code == 1


async def ends_early(self, query, scan=folder_kind.FolderConnector.scan):
    yield Page((await anext(scan(self, query))).records[:5])


async def writes(self, change):
    return (await self.deliver([change], None))[0]


async def only_says_so(self, changes, bulk):
    return [folder_kind.DONE] * len(changes)


async def takes_outage_for_absence(self, query, path, fetch_one=folder_kind.FolderConnector.fetch_one):
    try:
        return await fetch_one(self, query, path)
    except TryLater:
        raise RecordNotFound(path) from None


@pytest.mark.parametrize(
    ("method", "flaw", "check"),
    [
        ("scan", ends_early, "test_a_scan_gives"),
        ("preview", writes, "test_a_preview"),
        ("deliver", only_says_so, "test_odd_names"),
        ("fetch_one", takes_outage_for_absence, "test_an_outage"),
    ],
)
def test_the_suite_finds_a_planted_flaw(subject, monkeypatch, method, flaw, check):
    monkeypatch.setattr(folder_kind.FolderConnector, method, flaw)
    assert any(name.startswith(check) for name in failing_checks(subject))


def test_a_kind_that_is_uninstalled_while_it_is_active_is_named(site, subject, tmp_path):
    (site.folder / "out/articles").mkdir(parents=True)
    connect_shop(site, subject.connection)
    site.workspace.activate()
    (tmp_path / "packages/folder-1.dist-info/entry_points.txt").unlink()
    registry.registered.cache_clear()
    for command in (["run", "items"], ["status"]):
        assert "install the package of its kind again" in site.command(*command).output
    site.settings()
    assert site.run().status == "succeeded"


class Login(Model):
    user: str
    pin: OptionalSecret = None


class Vault(Kind):
    class settings(Connection):  # noqa: N801
        type: Literal["vault"]
        logins: list[Login]
        phrases: dict[str, Secret] = Field(alias="pass")


@pytest.mark.filterwarnings("ignore:The .repr. attribute")
def test_a_secret_is_known_by_its_type_at_any_depth(site, monkeypatch):
    monkeypatch.setitem(registry.OWN, "vault", "tests.connectors.folder_kind:VAULT")
    monkeypatch.setattr(folder_kind, "VAULT", Vault(), raising=False)
    typed = {"logins": [{"user": "clerk", "pin": "s3cr3t-pin"}], "pass": {"door": "s3cr3t-phrase"}}
    connect_shop(site, {"type": "vault", "url": "here"} | typed)
    content = Project.read(site.folder).content()
    assert ("clerk" in content, "s3cr3t" in content) == (True, False)
    stored = Project.from_content(site.folder, content).settings.connections["shop"]
    assert Secrets(site.folder).resolve("shop", stored).model_dump(by_alias=True).items() >= typed.items()
