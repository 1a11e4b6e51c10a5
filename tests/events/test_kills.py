"""No answered event is lost to kill -9. WAYBILL_FULL_FAULT_TEST=1 sends 10,000."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.events.hooking import ON_CHANGE, SECRET, SIGNED, event, listening, rename, until_delivered
from tests.site import Site, wait_until
from waybill.sandbox import Sandbox

EVENTS, KILLS = (10_000, 12) if os.environ.get("WAYBILL_FULL_FAULT_TEST") else (400, 2)


def test_every_answered_event_reaches_the_target(tmp_path):
    """Each event has a record of its own and is never sent again once answered, so no loss can hide."""
    answered = []

    def announce(code):
        rename(site, code, f"new {code}")
        body, deadline = event(code), time.monotonic() + 120
        while time.monotonic() < deadline:
            try:
                client.post(f"{served.url}/hooks/erp", json=body).raise_for_status()
                return answered.append(code)
            except httpx.TransportError:
                time.sleep(0.05)
        return None

    with Sandbox(items=EVENTS) as box:
        site = Site(box, tmp_path / "project")
        site.settings(erp=SIGNED)
        site.route(triggers=[ON_CHANGE])
        with (
            listening(site, "items") as served,
            httpx.Client(
                headers={"authorization": f"Bearer {SECRET}"}, trust_env=False, timeout=30
            ) as client,
            ThreadPoolExecutor(8) as senders,
        ):
            sending = senders.map(announce, site.codes())
            for kill in range(1, KILLS + 1):
                wait_until(lambda share=kill / (KILLS + 1): len(answered) >= EVENTS * share, 120)
                served.kill()
                served.start()
            list(sending)
            until_delivered(site, 120)
            assert site.workspace.cases() == []
        assert len(answered) == EVENTS
        assert {code: one["name"] for code, one in site.articles().items()} == {
            code: f"new {code}" for code in answered
        }
