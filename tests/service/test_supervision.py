"""One route's damage, and a full disk, stop nothing else, and somebody is told."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.events.hooking import ON_CHANGE, SIGNED, event, listening, name_in_shop, rename, send
from tests.operating.generated import DAY, store_run
from tests.operating.watching import check, damage
from tests.service.serving import serving
from tests.site import wait_until
from waybill.operations.jobs import history
from waybill.operations.retention import apply_retention_if_due
from waybill.state.history import JobSearch


def get(served, path, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.get(served.url + path, headers=headers, trust_env=False, timeout=60)


def test_a_damaged_route_is_an_alert_and_all_else_goes_on(site, mail):
    site.route("bad", rows=[{"to": "note", "value": "x"}], triggers=[ON_CHANGE])  # to the same articles
    site.route(triggers=[ON_CHANGE])
    site.run("bad")
    site.settings(erp=SIGNED, alerts={"email": mail.settings})
    site.workspace.resume("bad")
    with site.workspace.access.held("history") as engine:
        for days in (200, 1):
            store_run(engine.store.route("items"), ["K"], time.time() - days * DAY)
        engine.store.apply_retention(0, 0, 0)  # so that it is due again
    damage(site, "routes/bad.duckdb")
    site.shop.reject = lambda _, article: "refused" if article["sku"] == "A00002" else None
    with listening(site, "items") as served:
        wait_until(lambda: len(site.workspace.history("items")) == 1)
        rename(site, "A00001", "new")
        send(served, [event("A00001"), event("A00002")])
        wait_until(lambda: name_in_shop(site, "A00001") == "new" and len(mail.mails) == 2)
        assert sorted(mail.subjects()) == [
            "Waybill: new case (items), project",
            "Waybill: route damaged (bad), project",
        ]
        for words in ("status", "cases list", "history", "backup"):
            result = site.command(*words.split())
            assert (result.exit_code, "bad.duckdb" in result.output) == (0, True), words
        assert "A00002" in site.command("cases", "list").output
        assert site.command("status", "bad").exit_code == 1
        assert check(site) == [("route_damaged", "bad"), ("open_cases", "items")]

        origin = {"origin": served.url}
        with httpx.Client(base_url=f"{served.url}/console", trust_env=False, headers=origin) as browser:
            browser.post("/sign-in", data={"token": served.token})
            for page in ("/", "/cases", "/history"):
                assert "bad.duckdb" in browser.get(page).raise_for_status().text

        reader = site.workspace.create_token("prometheus", execution="read")
        other = site.workspace.create_token("other", configuration="read")
        assert [get(served, "/metrics", token).status_code for token in (None, other)] == [401, 403]
        samples = {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(get(served, "/metrics", reader).text)
            for sample in family.samples
        }
        expected = {
            ("waybill_needs_attention",): 1,
            ("waybill_incident", "route_damaged", "bad"): 1,
            ("waybill_incidents", "backup_failed"): 0,
            ("waybill_route_open_cases", "items"): 1,
        }
        assert expected.items() <= samples.items()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_fails_the_health_check_until_the_service_recovers(site):
    def limit_files(size):
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    site.run()
    with serving(site) as served:
        limit_files(1)
        assert site.command("run", "items", "--force").exit_code == 1
        assert (get(served, "/health").status_code, check(site)) == (503, [("state_unwritable", "")])
        limit_files(resource.RLIM_INFINITY)
        wait_until(lambda: get(served, "/health").status_code == 200)
        assert site.command("run", "items", "--force").exit_code == 0


def test_details_are_read_while_retention_drops_them(site):
    site.workspace.activate()
    with site.workspace.access.held("history") as engine, ThreadPoolExecutor() as threads:
        for days in range(120, 104, -1):
            store_run(engine.store.route("items"), ["K"], time.time() - days * DAY)

        def drop_one_run_a_day():
            for days in range(31, 15, -2):
                apply_retention_if_due(engine, time.time() - days * DAY)

        dropping, seen = threads.submit(drop_one_run_a_day), set()
        while not dropping.done():
            seen.add(len(history(engine, "items", JobSearch(), details=True)))
        dropping.result()
    assert len(seen) > 1
