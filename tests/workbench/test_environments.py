"""One folder, two sets of systems: nothing of one environment reaches the other."""

import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import waybill
from tests.starter.project import Starter
from waybill import ConfigError
from waybill.cli import cli
from waybill.config.secrets import Secrets
from waybill.sandbox import Sandbox, open_for_business


def dotenv(box):
    values = {"ERP_URL": box.erp.url("v2"), "ERP_PASSWORD": box.erp.password}
    values |= {"SHOP_URL": box.shop.url, "SHOP_TOKEN": box.shop.token}
    return "".join(f"{name}={value}\n" for name, value in values.items())


@pytest.fixture
def two(site):
    with Sandbox(items=5, seed=2) as other:
        site.settings(erp={"url": "${ERP_URL}"}, shop={"url": "${SHOP_URL}"}, environment="Test")
        site.write(".env", dotenv(site.box))
        assert site.command("environments", "--add", "live").exit_code == 0
        site.write("environments/live/.env", dotenv(other))
        yield SimpleNamespace(site=site, live=waybill.load(site.folder, "live"), box=other)


def test_each_has_its_own_values_and_both_share_the_routes_and_functions(two):
    site = two.site
    rows = [
        {"to": "channel", "value": "shop", "transform": [{"table": "ids"}]},
        {"to": "stage", "transform": ["environment"]},
        {"to": "since", "value": "${FIRST_DAY}", "transform": [{"python": "own:year"}]},
    ]
    site.route(rows=rows)
    site.write("own.py", "def year(day):\n    return day[:4]\n")
    site.write("tables/ids.csv", "source,target\nshop,t-1\n")
    site.write("environments/live/tables/ids.yaml", "entries: {shop: l-1}\n")
    site.write("variables.yaml", "FIRST_DAY: 2025-01-01\n")
    assert "FIRST_DAY} is not set" in str(two.live.validate()[0])  # and never taken from the project
    site.write("environments/live/variables.yaml", "FIRST_DAY: 2026-01-01\n")
    site.run()
    two.live.activate()
    two.live.route("items").run()
    sent = [
        {(one["channel"], one["stage"], one["since"]) for one in shop.records("articles").values()}
        for shop in (site.shop, two.box.shop)
    ]
    assert sent == [{("t-1", "Test", "2025")}, {("l-1", "Live", "2026")}]


def test_secrets_never_come_from_another_environment(two, monkeypatch):
    root, asked = two.live.root, []
    monkeypatch.setenv("SHOP_URL", two.site.shop.url)
    assert Secrets(root).text("${SHOP_URL}", ()) == two.box.shop.url
    two.site.write("environments/live/.env", "ERP_PASSWORD=\n")
    with pytest.raises(ConfigError, match='Secret block "live-erp-password"'):
        Secrets(root, asked.append).text("${ERP_PASSWORD}", ())
    assert asked == Secrets(root).unset_in("${ERP_PASSWORD}") == ["live_ERP_PASSWORD"]


def test_each_command_says_where_it_acts_and_a_name_is_never_guessed(two, monkeypatch):
    site = two.site
    assert "Environment: the project's own" in site.command("validate").stderr
    assert "Environment: live" in site.command("validate", "--env", "live").stderr
    before = CliRunner().invoke(cli, ["--env", "live", "--project", str(site.folder), "validate"])
    assert "Environment: live" in before.stderr
    wrong = site.command("run", "items", "--env", "lve")
    assert (wrong.exit_code, 'did you mean "live"' in wrong.stderr) == (2, True)
    listed = site.json("environments")[1]
    assert [one["environment"] for one in listed] == ["Test", "Live"]
    assert listed[0]["systems"]["shop"] != listed[1]["systems"]["shop"]
    monkeypatch.setenv("WAYBILL_ENV", "live")
    assert waybill.load(site.folder).root == two.live.root
    monkeypatch.setenv("WAYBILL_URL", site.shop.url)
    with pytest.raises(ConfigError, match="its own environment"):
        waybill.load(site.folder)


def test_test_and_live_cannot_write_to_one_system(two):
    site = two.site
    site.write(".env", dotenv(two.box).replace(two.box.shop.url, site.shop.url))
    assert site.workspace.validate() == []  # it only reads from the live ERP
    site.write(".env", dotenv(two.box))
    for workspace in (site.workspace, two.live):
        with pytest.raises(ConfigError, match="would both write to"):
            workspace.activate()


def test_environments_share_no_folder_and_none_passes_for_another_kind(desk):
    settings = (
        "environment: Test\nconnections: {erp: {type: files, url: in}, shop: {type: files, url: URL}}\n"
    )
    desk.write("waybill.yaml", settings.replace("URL", "out"))
    head = "source: {connection: erp, endpoint: items.csv, key: sku}\ntarget: shop\n"
    desk.steps("- {id: a, path: '{{key}}.json', mappings: [{to: sku, from: sku, key: true}]}", head)
    for name in ("live", "production"):
        waybill.load(desk.folder).add_environment(name)
    assert waybill.load(desk.folder, "live").validate() == []
    (finding,) = waybill.load(desk.folder, "production").validate()
    assert finding.message == 'the environment "production" counts as Test'
    desk.write("waybill.yaml", settings.replace("URL", f"'{desk.folder.parent}'"))
    assert "would both write to" in desk.command("activate", "--env", "live").stderr


def test_a_backup_is_restored_only_where_it_belongs(two):
    two.site.run()
    path = two.site.workspace.backup().path
    with pytest.raises(ConfigError, match="backup of the project's own folder"):
        two.live.restore(path, force=True)
    two.site.write("environments/live/.env", dotenv(two.site.box))  # the project moves into an environment
    assert two.live.restore(path).routes == ["items"]


def test_a_variable_stands_in_any_setting_and_the_snapshot_keeps_its_value(site):
    site.settings(shop={"concurrency": "${N}"}, environment="${STAGE}", backups={"folder": "${TO}"})
    site.route(source={"filter": [{"field": "ItemCode", "op": "equals", "value": "${CODE}"}]})
    site.write("variables.yaml", f"N: 2\nSTAGE: Live\nTO: safe\nCODE: {site.codes()[0]}\n")
    site.workspace.activate()
    settings = site.workspace.snapshot_files(1)["waybill.yaml"]
    assert all(text in settings for text in ("concurrency: 2", "environment: Live", "safe", "${SHOP_TOKEN}"))
    site.write("variables.yaml", f"N: 2\nSTAGE: Live\nTO: safe\nCODE: {site.codes()[1]}\n")
    assert [one.file for one in site.workspace.diff().files] == ["variables.yaml"]
    assert site.workspace.route("items").run().draft_differs
    assert site.written() == site.codes()[:1]
    site.write("variables.yaml", "")
    assert set(re.findall(r"\{(\w+)\} is not set", str(site.workspace.validate()))) == {
        "N",
        "STAGE",
        "TO",
        "CODE",
    }


@pytest.mark.parametrize("name", ["SHOP_TOKEN", "LOGIN"])
def test_a_secret_cannot_be_put_into_a_route_or_a_table(desk, name):
    settings = (desk.folder / "waybill.yaml").read_text().replace("UNSET", "LOGIN")
    desk.write("waybill.yaml", settings)
    desk.write(".env", f"{name}=hush-hush\n")
    desk.write("tables/t.csv", f"source,target\na,${{{name}}}\n")
    desk.rows(f'- {{to: x, value: "${{{name}}}"}}')
    result = desk.command("validate")
    assert result.output.count("is taken for a secret") == 2
    assert "hush" not in result.output + desk.command("map", "items", typed="{}").output


def test_the_starter_runs_against_two_sets_of_systems_and_nothing_crosses(tmp_path):
    routes = ("items", "stock", "customers", "orders")
    with Sandbox(items=12) as first, Sandbox(items=12) as second:
        for box in (first, second):
            open_for_business(box)
        second.shopware.place_order(email="only-live@example.com")  # the other orders are the same in both
        starter = Starter(first, tmp_path / "sync", "shopware")
        starter.workspace.add_environment("live")
        values = (starter.folder / ".env").read_text()
        for name in ("erp", "shopware"):
            values = values.replace(getattr(first, name).origin, getattr(second, name).origin)
        starter.write("environments/live/.env", values)
        route = (starter.folder / "routes/orders.yaml").read_text()
        starter.write("routes/orders.yaml", re.sub(r"[\d-]+(?=\} +# FIRST DAY)", '"${FIRST_DAY}"', route))
        starter.write("variables.yaml", "FIRST_DAY: 2020-01-01")
        starter.write("environments/live/variables.yaml", "FIRST_DAY: 2021-01-01")
        live = waybill.load(starter.folder, "live")

        def sync(workspace, own, other):
            other.erp.requests.clear()
            other.shopware.requests.clear()
            workspace.activate()
            assert [one for one in workspace.status().routes if one.transmitted] == []
            reports = [workspace.route(route).run() for route in routes]
            assert [(one.id, one.status) for one in reports] == [(1, "succeeded")] * len(routes)
            assert other.erp.requests == other.shopware.requests == []
            booked = {str(one["DocEntry"]) for one in own.erp.records("Orders")[60:]}
            assert {job.target_key for job in workspace.history("orders")} == booked
            return booked

        in_test = sync(starter.workspace, first, second)
        assert "no position" not in starter.workspace.status("orders").routes[0].next_incremental_run
        live.activate()
        assert "no position" in live.status("orders").routes[0].next_incremental_run
        assert "2021-01-01" in live.snapshot_files(1)["variables.yaml"]
        assert len(sync(live, second, first)) == len(in_test) + 1
        assert [case.failures for case in live.test() if not case.passed] == []  # with the fields known
        assert len(first.shopware.records("product")) == len(second.shopware.records("product"))
