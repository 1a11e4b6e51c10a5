"""Has a released Waybill write the state that test_upgrade.py carries on from.

python -m tests.state.make_release_fixture PYTHON_OF_THAT_RELEASE tests/state/releases/VERSION.tar.xz
"""

import json
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.delivery.orders import CUSTOMER, import_orders, order_step, place
from tests.delivery.situations import EVENT, IN_SCOPE, MAINTENANCE, NEW_ORDER, QUICK, SALES, rename, sell
from tests.events.hooking import ON_CHANGE, SIGNED, event, send
from tests.service.serving import Served
from tests.site import ROWS, Site, wait_until, when
from tests.state.release import ERP_SETS, SHOP_COLLECTIONS, write_env
from waybill.config import json_codec
from waybill.sandbox import Fault, Sandbox

# The release runs in the past, so that its state is as old for retention on whichever day a test runs.
THEN = datetime(2026, 1, 15, 12, tzinfo=UTC)
PRODUCTS = {"connection": "shop", "endpoint": "products", "records": "$.items", "key": "ItemCode"}


class ReleasedSite(Site):
    def __init__(self, box, folder, python):
        super().__init__(box, folder)
        self._python, self._behind = python, time.time() - THEN.timestamp()

    def spawn(self, *arguments, **options):
        program = (
            f"import runpy, time; time.time = lambda real=time.time: real() - {self._behind}; "
            "runpy.run_module('waybill', run_name='__main__')"
        )
        return subprocess.Popen([self._python, "-c", program, *arguments], cwd=self.folder, **options)

    def call(self, *arguments, faults=()):
        self.erp.faults += faults
        process = self.spawn(*arguments, "--json", stdout=subprocess.PIPE)
        answer = process.communicate()[0]
        assert process.returncode in (0, 1), arguments
        assert all(fault.fired for fault in faults), faults
        self.erp.faults.clear()
        return json.loads(answer)


def write_project(site):
    write_env(site)
    site.settings(
        erp=QUICK | SIGNED | {"url": "${ERP_URL}", "concurrency": 1}, shop=QUICK | {"url": "${SHOP_URL}"}
    )
    changes = {"change_filter": [when("UpdateDate", "since_last_run")]}
    site.route(source=IN_SCOPE | changes, rows=EVENT, triggers=[ON_CHANGE])
    listing = {"path": "listings/{{key}}"}
    site.route("listings", source=PRODUCTS | {"on_exit": "deactivate"}, step=listing, rows=EVENT)
    site.route("prices", source=PRODUCTS | {"endpoint": "offers"}, step={"path": "prices/{{key}}"})
    ticket = {"path": "tickets", "mappings": [{"to": "sku", "from": "ItemCode"}, ROWS[1]]}
    site.route("tickets", source=PRODUCTS | {"endpoint": "offers"}, step=ticket)
    customer = CUSTOMER | {"mappings": [*CUSTOMER["mappings"], {"to": "Phone1", "from": "phone"}]}
    import_orders(site, customer, order_step({"from": "Steps.customer.CardCode"}))
    site.write("routes/sales.yaml", {"source": SALES, "target": "erp", "steps": [order_step(find=False)]})
    site.call("activate")


def export_items(site):
    """A00002 is deactivated, A00003 rejected and A00004 dismissed."""
    site.call("run", "items")
    rename(site, "A00002", "OUT")
    site.call("run", "items", "--full", "--cleanup")
    site.shop.reject = lambda _, article: "not allowed" if article.get("name") == "rejected" else None
    rename(site, "A00003", "rejected")
    rename(site, "A00004", "rejected")
    site.call("run", "items", "--full")
    site.call("cases", "dismiss", "items", "A00004")


def hold_a_cleanup(site):
    """P02 to P13 have gone."""
    for number in range(14):
        site.shop.put("products", f"P{number:02}", {"ItemCode": f"P{number:02}", "ItemName": "listed"})
    site.call("run", "listings")
    for number in range(2, 14):
        site.shop.delete("products", f"P{number:02}")
    assert site.call("run", "listings", "--cleanup")["status"] == "cleanup_suspended"


def import_from_the_queue(site):
    """W1's buyer is patched, W2 is for review and W3 in conflict. W4 and W5 are in doubt; W6 and W7 wait."""
    for number in (1, 2, 3):
        place(site, number, number, phone="first")
    site.call("run", "orders")
    third = next(one for one in site.erp.records("BusinessPartners") if one["CardName"] == "Buyer 3")
    site.erp.update("BusinessPartners", third["CardCode"], {"Phone1": "theirs"})
    place(site, 1, 1, phone="patched")
    place(site, 2, 2, phone="first", note="changed later")
    place(site, 3, 3, phone="ours")
    site.call("run", "orders")

    def find_fails(number, **options):
        return Fault(match=rf"/Orders\?.*W{number}", status=400, times=None, **options)

    place(site, 4, 4)
    lost = Fault(**NEW_ORDER, status=502, after_commit=True)
    site.call("run", "orders", faults=[lost, find_fails(4, skip=1)])
    place(site, 5, 5)
    site.erp.faults.append(find_fails(4))
    site.call("run", "orders", faults=[Fault(**NEW_ORDER, status=502), find_fails(5, skip=1)])
    place(site, 6, 6, phone="older")
    place(site, 6, 6, phone="newer")
    place(site, 7, 7)
    site.erp.faults += [find_fails(4), find_fails(5)]
    site.call("run", "orders", faults=[Fault(match="/BusinessPartners", status=503, times=None)])


def import_without_find(site):
    """S1 is booked. The answers for S2 and S3 are lost, and those for S4 and S5 lack the key."""
    for number in range(1, 6):
        sell(site, f"S{number}")
    faults = [
        Fault(**NEW_ORDER, skip=1, status=502, after_commit=True),
        Fault(**NEW_ORDER, skip=2, status=502),
        Fault(**NEW_ORDER, skip=3, status=201, body={}, after_commit=True),
        Fault(**NEW_ORDER, skip=4, body=MAINTENANCE),
    ]
    site.call("run", "sales", faults=faults)


def kill_the_service(site):
    """Events wait for A00005 and A00006. Two PUTs and two POSTs are unanswered; one of each has arrived."""
    site.shop.put("offers", "T0", {"ItemCode": "T0", "ItemName": "offered"})
    for route_id in ("prices", "tickets"):
        site.call("run", route_id)
    cases = site.call("cases", "list")["cases"]
    served = Served(site).start()
    try:
        for code in ("A00005", "A00006"):
            site.erp.update("Items", code, {"ItemName": "announced", "UpdateDate": "2025-01-01"}, stamp=False)
            send(served, event(code))
        for code in ("T1", "T2"):
            site.shop.put("offers", code, {"ItemCode": code, "ItemName": "offered"})
        site.shop.faults += [
            Fault(match=name, hang=60, drop=True, after_commit=arrives)
            for name in ("/prices", "/tickets")
            for arrives in (True, False)
        ]
        runs = [site.spawn("run", name, stderr=subprocess.DEVNULL) for name in ("prices", "tickets")]
        wait_until(lambda: all(fault.fired for fault in site.shop.faults))
    finally:
        served.kill()
    for run in runs:
        run.wait()
    return cases


def pack(site, cases, folder, archive):
    """The state as the kill left it, then its backup, unzipped because xz packs it far smaller."""
    passing = shutil.ignore_patterns(".env", "*lock*", "service.json", "scratch")
    shutil.copytree(site.folder, folder / "project", ignore=passing)
    with zipfile.ZipFile(site.call("backup")["path"]) as backup:
        backup.extractall(folder / "backup")
    systems = {
        "erp": {name: site.erp.records(name) for name in ERP_SETS},
        "shop": {name: site.shop.records(name) for name in SHOP_COLLECTIONS},
        "origins": {"erp": site.erp.origin, "shop": site.shop.origin},
        "cases": {case["key"]: case["status"] for case in cases},
    }
    assert site.shop.pending("events") == []
    (folder / "systems.json").write_text(json_codec.pretty(systems))
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name, filter=without_owner)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(python, archive):
    with Sandbox(items=14) as box, TemporaryDirectory() as room:
        site = ReleasedSite(box, Path(room, "project"), python)
        for stage in (
            write_project,
            export_items,
            hold_a_cleanup,
            import_from_the_queue,
            import_without_find,
        ):
            stage(site)
        pack(site, kill_the_service(site), Path(room, "fixture"), archive)


if __name__ == "__main__":
    main(*sys.argv[1:])
