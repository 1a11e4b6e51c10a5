"""Orders through every kind of fault, and through kill -9 at seeded random moments.

WAYBILL_FULL_FAULT_TEST=1 runs it with 2,000 orders and 20 kills.
"""

import os
import random
import time
from collections import Counter

import pytest

from tests.delivery.orders import CUSTOMER, booked, buyers, import_orders, order_step, place
from tests.site import wait_until
from waybill.sandbox import Fault

ORDERS, KILLS = (2000, 20) if os.environ.get("WAYBILL_FULL_FAULT_TEST") else (250, 4)


def misbehave(site, messages, chance):
    def now_and_then(share, **fault):
        return Fault(chance=share, seed=chance.randrange(10**6), times=None, **fault)

    create = {"method": "POST", "match": "/(Orders|BusinessPartners)$"}
    site.erp.faults += [
        now_and_then(0.02, **create, drop=True, after_commit=True),
        now_and_then(0.02, **create, status=502, after_commit=True),
        now_and_then(0.04, **create, status=502, commit_after=0.5),
        now_and_then(0.03, **create, drop=True, commit_after=0.5),
        now_and_then(0.02, status=502),
        now_and_then(0.02, status=429, headers={"Retry-After": "0"}),
        now_and_then(0.01, call=site.erp.expire_sessions),
    ]
    site.shop.faults += [
        now_and_then(0.02, match="confirm", status=502),
        now_and_then(
            0.05, match="confirm", call=lambda: site.shop.redeliver("events", chance.choice(messages))
        ),
    ]


@pytest.mark.parametrize("find", [True, False], ids=["with find", "without find"])
def test_orders_through_faults_and_kills(site, find):
    chance = random.Random(5)
    site.settings(erp={"settle": 1, "concurrency": 8, "retries": 5}, shop={"retries": 5})
    site.erp.delay = 0.005
    import_orders(
        site,
        *([CUSTOMER, order_step({"from": "Steps.customer.CardCode"})] if find else [order_step(find=False)]),
    )
    site.workspace.activate()
    misbehave(site, [place(site, number, buyer=number % (ORDERS // 5)) for number in range(ORDERS)], chance)

    for _ in range(KILLS):
        process = site.spawn("run", "orders")
        moment = len(site.erp.writes) + chance.randrange(1, ORDERS // KILLS // 2)
        wait_until(lambda: len(site.erp.writes) >= moment or process.poll() is not None, 120)  # noqa: B023
        time.sleep(chance.random() / 50)
        assert process.poll() is None, "the orders ran out before the kills did"
        process.kill()
        process.communicate()
    for _ in range(5):
        report = site.workspace.route("orders").run()
        if not (report.reason or report.jobs["blocked"]):
            break
    wait_until(lambda: not site.erp.late_commits)

    assert all(fault.fired for fault in site.erp.faults + site.shop.faults)
    everything, cases = (
        {f"W{number}" for number in range(ORDERS)},
        {case.key for case in site.workspace.cases(limit=ORDERS)},
    )
    assert max(booked(site).values()) == 1
    faults = sum(fault.fired for fault in site.erp.faults)
    print(f"{len(booked(site))} booked, {len(cases)} cases, {faults} faults")
    if find:
        assert (set(booked(site)), cases) == (everything, set())
        assert Counter(buyer["EmailAddress"] for buyer in buyers(site)) == {
            f"buyer{n}@example.com": 1 for n in range(ORDERS // 5)
        }
    else:
        assert everything - set(booked(site)) <= cases < everything
