"""Nothing is created twice while runs, decisions and a full disk meet in the service."""

import resource
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event

import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, import_orders, order_step
from tests.delivery.situations import NEW_ORDER, SALES, connect, open_cases, sell
from tests.service.serving import serving
from tests.site import counts, wait_until
from waybill import ConfigError
from waybill.sandbox import Fault


@contextmanager
def held(system, **requests):
    """Such requests wait until the block ends. Gives their fault."""
    released = Event()
    system.faults.append(fault := Fault(**requests, call=lambda: released.wait(30)))
    try:
        yield fault
    finally:
        released.set()


def test_two_connections_to_one_erp_create_a_new_buyer_once(site):
    connect(site, "same_erp", like="erp", url=site.erp.url("v1"))
    for route_id, target in [("web", "erp"), ("market", "same_erp")]:
        site.write(f"routes/{route_id}.yaml", {"source": SALES, "target": target, "steps": [CUSTOMER]})
    sell(site, "W1", company="Buyer 1", email="buyer1@example.com", street="Dock Road 1")
    with serving(site), ThreadPoolExecutor() as threads:
        with held(site.erp, method="POST", match="/BusinessPartners$") as create:
            first = threads.submit(site.workspace.route("web").run)
            wait_until(lambda: create.fired)
            second = threads.submit(site.workspace.route("market").run)
            wait([second], timeout=1)
        assert [run.result().needs_attention for run in (first, second)] == [False, False]
    assert len(buyers(site)) == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_is_full_for_a_moment_doubles_no_order(site):
    def limit_files(size):
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    site.settings(erp={"settle": 0.05})
    import_orders(site, order_step(find=False), source=SALES)
    numbers = [f"W{number}" for number in range(40)]
    for number in numbers:
        sell(site, number)
    with serving(site) as served:
        site.erp.faults.append(Fault(**NEW_ORDER, skip=9, call=lambda: limit_files(1)))
        assert site.command("run", "orders").exit_code == 1
        limit_files(resource.RLIM_INFINITY)
        site.command("run", "orders")
        assert max(booked(site).values()) == 1
        if missing := set(numbers) - set(booked(site)):
            site.workspace.route("orders").resolve(*missing, how="not_there")
    assert booked(site) == Counter(numbers)


def test_a_decision_on_a_record_that_a_scan_has_queued_holds_or_is_refused(site):
    site.settings(erp={"concurrency": 2})
    import_orders(site, order_step(find=False), source=SALES)
    for number in range(10):
        sell(site, f"W{number}")
    site.erp.reject = lambda *_: "the posting period is closed"
    assert counts(site.run("orders")) == {"clarification": 10}
    site.erp.reject = None
    lines = [{"LineNum": 0, "ItemCode": "A00001", "Quantity": 1}]
    by_hand = site.erp.add(
        "Orders",
        {"CardCode": "C10001", "NumAtCard": "W8", "DocDueDate": "2027-02-01", "DocumentLines": lines},
    )
    route = site.workspace.route("orders")
    with serving(site), ThreadPoolExecutor() as threads:
        with held(site.erp, **NEW_ORDER, times=None) as creates:
            scan = threads.submit(route.run)
            wait_until(lambda: creates.fired)
            decisions = {
                "W8": threads.submit(route.resolve, "W8", how="there", target_key=by_hand["DocEntry"]),
                "W9": threads.submit(route.dismiss, "W9"),
            }
            wait(decisions.values(), timeout=1)
        scan.result()
        refused = {key for key, one in decisions.items() if isinstance(one.exception(), ConfigError)}
        assert open_cases(site) == {}
    created = booked(site) - Counter(["W8"])
    assert created.keys() & decisions.keys() == refused


def test_a_run_goes_ahead_while_a_dry_run_scans(site):
    route = site.workspace.route("items")
    with serving(site), ThreadPoolExecutor() as threads:
        with held(site.erp, match=r"/Items\?") as scan:
            dry = threads.submit(route.run, dry_run=True)
            wait_until(lambda: scan.fired)
            real = threads.submit(route.run)
            wait([real], timeout=2)
        assert (real.result().status, dry.result().needs_attention) == ("succeeded", False)
    assert sorted(site.articles()) == site.codes()
