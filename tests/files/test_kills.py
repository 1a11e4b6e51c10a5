"""Orders are written through kills, while a partner collects them."""

import os
import random
import shutil
import subprocess
import sys
import threading
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.files.project import Folders, price_list, put
from tests.site import wait_until

FULL = bool(os.environ.get("WAYBILL_FULL_FAULT_TEST"))
# Dies just before or just after one of its files gets its name.
DYING = """
import os, sys, waybill
from waybill.connectors.files.folder import LocalFolder
rename, moment, left = LocalFolder.rename, sys.argv[1], int(sys.argv[2])
async def dying(self, old, new, **options):
    global left
    assert not {"openpyxl", "xlsxwriter", "asyncssh"} & sys.modules.keys(), "this route needs none of them"
    left -= new.endswith(".xml")
    if left <= 0 and moment == "before":
        os._exit(9)
    await rename(self, old, new, **options)
    if left <= 0:
        os._exit(9)
LocalFolder.rename = dying
waybill.load().route("prices").run()
"""


class Partner(threading.Thread):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.files, self._ends = folder, [], threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ends.set()
        self.join()
        self.collect()

    def run(self):
        while not self._ends.wait(0.005):
            self.collect()

    def collect(self):
        for file in self.folder.glob("*.xml"):
            self.files.append(file.read_bytes())
            file.unlink()

    def orders(self):
        """A partial file would not parse."""
        return Counter(one.text for file in self.files for one in ElementTree.fromstring(file).iter("sku"))


def die(site, moment, after):
    assert subprocess.run([sys.executable, "-c", DYING, moment, str(after)], cwd=site.root).returncode == 9


@pytest.mark.parametrize(("path", "after"), [("{{key}}.xml", 9), ("all-*.xml", 1)])
def test_each_order_arrives_once_whether_the_process_dies_before_or_after_the_move(tmp_path, path, after):
    site = Folders(tmp_path, step={"path": path})
    put(site.inbox / "prices.csv", price_list(*range(30)))
    with Partner(site.out) as partner:
        die(site, "before", after)
        die(site, "after", after)
        site.run()
    assert partner.orders() == {f"A{number}": 1 for number in range(30)}
    assert (site.cases(), list(site.out.iterdir())) == ({}, [])


def test_if_someone_has_emptied_the_hidden_folder_a_person_decides(tmp_path):
    site = Folders(tmp_path, step={"path": "{{key}}.xml"})
    put(site.inbox / "prices.csv", price_list(1))
    die(site, "before", 1)
    (area,) = site.out.iterdir()
    shutil.rmtree(area)
    area.mkdir()
    assert site.run().status == "failed" and "unknown whether" in site.cases()["A1"]


@pytest.mark.skipif(not FULL, reason="set WAYBILL_FULL_FAULT_TEST=1")
@pytest.mark.parametrize("over_sftp", [False, True])
def test_a_thousand_orders_through_ten_kills(tmp_path, sftp, over_sftp):
    site = Folders(tmp_path, None, {"path": "{{key}}.xml"}, {"out": sftp.connection()} if over_sftp else None)
    put(site.inbox / "prices.csv", price_list(*range(1000)))
    with Partner(sftp.folder if over_sftp else site.out) as partner:
        for count in sorted(random.Random(20).sample(range(1, 900), 10)):
            before = len(partner.files)
            with subprocess.Popen([sys.executable, "-m", "waybill", "run", "prices"], cwd=site.root) as run:
                wait_until(lambda: len(partner.files) > max(count, before), 120)  # noqa: B023
                run.kill()
            assert run.returncode == -9
        site.run()
    assert partner.orders() == {f"A{number}": 1 for number in range(1000)}
    assert (site.cases(), list(partner.folder.iterdir())) == ({}, [])
