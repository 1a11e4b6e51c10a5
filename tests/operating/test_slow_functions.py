"""A user's function holds up its own route and nothing else."""

import httpx

from tests.delivery.orders import QUEUE, booked, import_orders, order_step, place
from tests.events.hooking import (
    ON_CHANGE,
    SIGNED,
    event,
    listening,
    name_in_shop,
    rename,
    send,
    until_delivered,
)
from tests.service.serving import serving
from tests.site import wait_until

WAITING = """
    import pathlib, time

    def wait(value):
        folder = pathlib.Path(__file__).parent
        (folder / "begun").touch()
        while not (folder / "go on").exists():
            time.sleep(0.01)
        return value
"""


def test_the_service_answers_while_an_acknowledgment_waits_for_a_function(site):
    site.write("own.py", WAITING)
    rows = [{"to": "id", "from": "id", "transform": [{"python": "own:wait"}]}]
    source = QUEUE | {"acknowledge": {"endpoint": "events/confirm", "mappings": rows}}
    import_orders(site, order_step(), source=source)
    place(site, 1)
    with serving(site) as served:
        run = site.spawn("run", "orders")
        wait_until((site.folder / "begun").exists)
        assert httpx.get(f"{served.url}/health", trust_env=False).status_code == 200
        site.write("go on", "")
        run.communicate(timeout=60)
    assert (booked(site), site.shop.pending("events")) == ({"W1": 1}, [])


def test_hooks_status_and_other_routes_go_on_while_a_function_waits(site):
    site.settings(erp=SIGNED)
    site.write("own.py", WAITING)
    site.route(triggers=[ON_CHANGE])
    late = {"to": "late", "from": "ItemCode", "transform": [{"python": "own:wait"}]}
    site.route("slow", step={"path": "others/{{key}}"}, rows=[late], triggers=[ON_CHANGE])
    with listening(site, "items", "slow") as served:
        send(served, event("A00001"))
        wait_until((site.folder / "begun").exists)
        rename(site, "A00002", "meanwhile")
        send(served, event("A00002"))
        wait_until(lambda: name_in_shop(site, "A00002") == "meanwhile")
        assert (site.command("status").exit_code, site.shop.records("others")) == (0, {})
        site.write("go on", "")
        until_delivered(site)
    assert sorted(site.shop.records("others")) == ["A00001", "A00002"]
