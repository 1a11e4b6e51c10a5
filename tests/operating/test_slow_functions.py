"""A user's function holds up its own route and nothing else."""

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
