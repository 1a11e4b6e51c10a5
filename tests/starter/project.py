"""A project from `waybill init`, changed only in the ports of its sandbox."""

from click.testing import CliRunner

import waybill
from tests.site import Site, counts
from waybill.cli import cli
from waybill.cli.getting_started import sandbox

DEFAULT_PORTS = {option.name: option.default for option in sandbox.params}


def init(*arguments):
    return CliRunner().invoke(cli, ["init", *map(str, arguments)], catch_exceptions=False)


class Starter(Site):
    def __init__(self, box, folder, template):
        self.box, self.erp, self.shop, self.folder = box, box.erp, box.shop, folder
        self.shopware = box.shopware
        assert init(folder, "--template", template).exit_code == 0
        env = (folder / ".env").read_text()
        for name in ("erp", "shop", "shopware"):
            env = env.replace(f"http://127.0.0.1:{DEFAULT_PORTS[f'{name}_port']}", getattr(box, name).origin)
        self.write(".env", env)
        self.workspace = waybill.load(folder)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def sync(self, *routes, **options):
        """Runs routes that must go well, and returns the writes that all systems received."""
        self.workspace.activate()
        systems = self.erp, self.shop, self.shopware
        for system in systems:
            system.requests.clear()
        for route in routes:
            report = self.workspace.route(route).run(**{"full": True} | options)
            assert report.status in ("succeeded", "skipped"), (report, self.workspace.cases())
            assert counts(report).keys() <= {"succeeded", "skipped"}
        return [request for system in systems for request in system.writes]

    def in_shopware(self, entity, **values):
        return [row for row in self.shopware.records(entity) if values.items() <= row.items()]

    def booked(self, number):
        return [order for order in self.erp.records("Orders") if order["NumAtCard"] == number]
