"""Commands and notebooks reach the state through the running service."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx
import pytest

from tests.service.serving import serving
from tests.site import counts, wait_until
from waybill import ConfigError
from waybill.operations.access import OPERATIONS
from waybill.operations.runs import start_run
from waybill.planning.request import RunRequest


def start(site, request, route="items"):
    access = site.workspace.access
    return access.call(start_run, route, request)


def test_calls_work_during_a_run_and_a_second_scan_is_not_started(large_site):
    site = large_site
    site.route(rows=[{"to": "weight", "from": "SalesUnitWeight"}])
    site.shop.delay = 0.02
    with serving(site), ThreadPoolExecutor() as threads:
        route = site.workspace.route("items")
        first = threads.submit(route.run)
        wait_until(lambda: site.shop.writes)
        (running,) = site.workspace.status("items").routes[0].running
        assert (running.type, "write article" in running.stages) == ("full", True)
        assert site.json("run", "items")[1]["status"] == "not_started"
        assert counts(route.transfer(record={"ItemCode": "PASTED", "SalesUnitWeight": Decimal("1.10")})) == {
            "succeeded": 1
        }
        assert str(site.workspace.history(key="PASTED", details=True)[0].source["SalesUnitWeight"]) == "1.10"
        site.route("other")
        assert site.workspace.activate().snapshot == 2
        with pytest.raises(ConfigError, match="is running"):
            site.workspace.activate(reset_state=["items"])
        assert counts(first.result()) == {"succeeded": 1500}
    assert site.erp.logins == 1


def test_two_routes_share_one_connections_limit(site):
    site.settings(shop={"concurrency": 3})
    site.route("other")
    site.shop.delay = 0.03
    with serving(site), ThreadPoolExecutor() as threads:
        reports = list(threads.map(lambda name: site.workspace.route(name).run(), ["items", "other"]))
    assert ([counts(report) for report in reports], site.shop.peak_in_flight) == ([{"succeeded": 40}] * 2, 3)


def test_an_event_overtakes_a_scan_and_the_older_read_never_follows(large_site):
    site = large_site
    site.shop.delay = 0.02
    with serving(site):
        start(site, RunRequest("full"))
        wait_until(lambda: len(site.shop.writes) > 20)
        codes = site.codes()[::100]  # sent, on the wire, queued, and read but not yet taken in
        for code in codes:
            site.erp.update("Items", code, {"ItemName": "newest"})
        start(site, RunRequest("event", keys=tuple(codes)))
        wait_until(lambda: all(site.articles().get(code, {}).get("name") == "newest" for code in codes))
        assert len(site.articles()) < 1400
        wait_until(lambda: not site.workspace.status().routes[0].running)
    assert {site.articles()[code]["name"] for code in codes} == {"newest"}
    assert (len(site.articles()), counts(site.run())) == (1500, {"skipped": 1500})


def test_ctrl_c_cancels_the_run_and_the_service_goes_on(large_site):
    site = large_site
    site.shop.delay = 0.05
    with serving(site):
        process = site.spawn("run", "items")
        wait_until(lambda: site.shop.writes)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
        (run,) = site.workspace.status("items").routes[0].recent_runs
        assert (run.reason, len(site.articles()) < 1500) == ("the run was stopped", True)


def test_after_a_kill_commands_work_again_with_or_without_the_service(large_site):
    site = large_site
    site.shop.delay = 0.02
    with serving(site) as service:
        start(site, RunRequest("full"))
        wait_until(lambda: site.shop.writes)
        service.kill()
        assert site.workspace.status().routes[0].recent_runs[0].status == "failed"
        site.shop.delay = 0
        service.start()
        assert site.workspace.route("items").run().status == "succeeded"
        assert "already served" in site.command("serve").stderr
        assert service.stop() == 0
    assert len(site.articles()) == 1500


def test_a_resumed_connection_logs_in_again(site):
    site.erp.password, right = "changed", site.erp.password
    with serving(site):
        route = site.workspace.route("items")
        assert ("refused the login" in route.run().reason, "is blocked" in route.run().reason) == (True, True)
        site.erp.password = right
        site.workspace.resume("erp")
        assert (route.run().status, site.erp.logins) == ("succeeded", 2)


def test_a_corrected_password_frees_the_connection_without_a_run(site):
    site.erp.password = "changed"
    with serving(site):
        site.workspace.route("items").run()
        assert site.workspace.status().routes[0].connection_holds
        site.write(".env", f"ERP_PASSWORD=changed\nSHOP_TOKEN={site.shop.token}")
        wait_until(lambda: not site.workspace.status().routes[0].connection_holds)
    assert site.erp.logins == 1


def test_every_call_but_health_needs_a_token_with_its_rights(site):
    with serving(site) as service:
        assert httpx.get(f"{service.url}/health", trust_env=False).status_code == 200
        tokens = {
            (area, level): site.workspace.create_token(f"{area} {level}", **{area: level})
            for area in ("configuration", "execution")
            for level in ("read", "full")
        }
        for name, operation in OPERATIONS.items():
            assert (
                service.post(f"/api/{name}").status_code
                == service.post(f"/api/{name}", "wrong").status_code
                == 401
            )
            for (area, level), token in tokens.items():
                allowed = area == operation.area and level in ("full", operation.level)
                status = service.post(f"/api/{name}", token, json={"no such argument": 1}).status_code
                assert status == (400 if allowed else 403), (name, area, level)
        reader = tokens["execution", "read"]
        assert reader not in site.command("tokens", "list").output
        site.workspace.revoke_token("execution read")
        assert service.post("/api/status", reader).status_code == 401
    assert tokens["execution", "full"] not in site.stored_text()


def test_a_machine_without_the_folder_uses_the_url_and_a_token(site, tmp_path):
    with serving(site) as service:
        token = site.workspace.create_token("worker", execution="full")
        environment = os.environ | {"WAYBILL_URL": service.url, "WAYBILL_TOKEN": token}
        process = site.spawn("run", "items", "--project", str(tmp_path), env=environment)
        assert "40 jobs succeeded" in process.communicate()[0]
