"""A served project whose tests each have a route of their own."""

from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from tests.events.hooking import ON_CHANGE, SECRET, SIGNED
from tests.flows.prefect_api import PrefectApi, eventually
from tests.service.serving import Served, serving
from tests.site import Site
from waybill.sandbox import Fault, Sandbox

CHANGES = {"change_filter": [{"field": "UpdateDate", "op": "since_last_run"}], "on_exit": "deactivate"}
# In leap years only, so that none fires unless a test fills in the past.
OFTEN = {"type": "schedule", "cron": "0 3 29 2 *", "run": "incremental"}
SELDOM = {"type": "schedule", "cron": "0 4 29 2 *", "run": "full", "cleanup": True}
PLAIN = ["early", "cancelled", "paused", "deleted", "outage", "stopped", "rejected", "command", "killed"]


@dataclass
class Project:
    site: Site
    service: Served
    api: PrefectApi = None
    early_report: object = None

    def route(self, name, /, **options):
        add_route(self.site, name, **options)
        self.site.workspace.activate()

    def wait_for_deployments(self):
        eventually(lambda: "Prefect has the routes' deployments" in self.service.log.read_text(), 300)

    def status(self, route):
        return self.site.workspace.status(route).routes[0]

    def in_target(self, route):
        return len(self.site.shop.records(route))

    def slow_down(self):
        """Each write takes longer than the last, so that a busy machine has a minute to stop the run."""
        shop, writes = self.site.shop, count()

        def slower():
            shop.delay = min(0.4 * 1.1 ** next(writes), 5)

        shop.faults.append(Fault(method="PUT", times=None, call=slower))

    def speed_up(self):
        self.site.shop.faults.clear()
        self.site.shop.delay = 0

    def start_slowly(self, route, **options):
        """Returns once its first records have arrived."""
        self.slow_down()
        run_id = self.api.start(route, **options)
        eventually(lambda: self.in_target(route))
        return run_id

    @contextmanager
    def calm(self):
        try:
            yield
        finally:
            self.speed_up()
            self.site.shop.reject = None
        assert "Traceback" not in self.service.log.read_text()


def add_route(site, name, /, **options):
    site.route(name, step={"path": f"{name}/{{{{key}}}}"}, **options)


@contextmanager
def served_project(folder, environment=None):
    with Sandbox(items=40) as box:
        site = Site(box, folder)
        site.write(".env", f"{(folder / '.env').read_text()}HOOK_SECRET={SECRET}\n")
        alerts = {} if environment else {"notify": ["custom-webhook/operations"]}
        site.settings(erp=SIGNED, shop={"concurrency": 2, "retries": 0}, alerts=alerts)
        add_route(site, "items", name="Items to the web shop", source=CHANGES, triggers=[OFTEN, SELDOM])
        add_route(site, "events", triggers=[ON_CHANGE])
        for name in PLAIN:
            add_route(site, name)
        with serving(site, env=environment, prefect=True) as service:
            yield Project(site, service)
