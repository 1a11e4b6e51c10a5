"""Brings back a project as a released Waybill left it, with what its systems held."""

import json
import tarfile
import zipfile
from pathlib import Path

import duckdb

import waybill
from tests.events.hooking import SECRET
from tests.site import Site
from waybill.config import json_codec

ERP_SETS = ["Items", "BusinessPartners", "Orders"]
SHOP_COLLECTIONS = ["articles", "products", "listings", "offers", "prices", "tickets", "sales"]
ARCHIVES = sorted(Path(__file__).with_name("releases").glob("*.tar.xz"))


def write_env(site):
    values = {
        "ERP_URL": site.erp.url(),
        "ERP_PASSWORD": site.erp.password,
        "SHOP_URL": site.shop.url,
        "SHOP_TOKEN": site.shop.token,
        "HOOK_SECRET": SECRET,
    }
    site.write(".env", "".join(f"{name}={value}\n" for name, value in values.items()))


class Upgraded(Site):
    def __init__(self, box, folder, archive):
        self.box, self.erp, self.shop, self.folder = box, box.erp, box.shop, folder / "project"
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
        self.then = json_codec.decode((folder / "systems.json").read_text())
        for name, records in self.then["erp"].items():
            self.erp.clear(name)
            for record in records:
                self.erp.add(name, record)
        for name, documents in self.then["shop"].items():
            for key, document in documents.items():
                self.shop.put(name, key, document)
        write_env(self)
        self._move_to_our_ports(self.folder / ".waybill")
        self.workspace = waybill.load(self.folder)

    def backup(self):
        folder, path = self.folder.with_name("backup"), self.folder.with_name("backup.zip")
        self._move_to_our_ports(folder)
        with zipfile.ZipFile(path, "w") as archive:
            for name in ["manifest.json", *json.loads((folder / "manifest.json").read_text())["files"]]:
                archive.write(folder / name, name)
        return path

    def _move_to_our_ports(self, state):
        """The one change to the files: a route's state names its systems, and a sandbox takes a free port."""
        with duckdb.connect() as database:
            for path in state.glob("routes/*.duckdb"):
                database.execute(f"ATTACH '{path}' AS route")
                for part, value in database.execute("FROM route.binding").fetchall():
                    for name, origin in self.then["origins"].items():
                        if value.startswith(f"{origin}/"):
                            moved = value.replace(origin, getattr(self, name).origin)
                            database.execute(
                                "UPDATE route.binding SET value = ? WHERE part = ?", [moved, part]
                            )
                database.execute("DETACH route")
