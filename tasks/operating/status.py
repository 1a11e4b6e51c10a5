"""Where the routes stand."""

from dataclasses import dataclass

from waybill.config.route import Route
from waybill.state.rows import CASE_STATUSES
from waybill.tasks.operating.desk import Desk, operation
from waybill.tasks.operating.reports import JobReport, RunReport, job_report, run_report
from waybill.tasks.running.live import RunView
from waybill.tasks.running.positions import next_incremental_run

_RECENT_RUNS = 5


@dataclass(frozen=True)
class RouteStatus:
    route: str
    name: str
    source: str
    target: str
    transmitted: int
    open_cases: int
    backlog: int
    automation: str
    connection_holds: dict[str, str]
    running: list[RunView]
    last_error: JobReport | None
    suspended_cleanup: dict[str, int] | None
    next_incremental_run: str | None
    recent_runs: list[RunReport]


@dataclass(frozen=True)
class StatusReport:
    snapshot: int
    draft_differs: bool
    routes: list[RouteStatus]


@operation("execution", "read")
def status(desk: Desk, route_id: str | None = None) -> StatusReport:
    active = desk.active
    routes = [_route_status(desk, name, route) for name, route in active.routes(route_id).items()]
    return StatusReport(active.snapshot.id, active.draft_differs(), routes)


def _route_status(desk: Desk, route_id: str, route: Route) -> RouteStatus:
    store = desk.store
    history, ledger, holds = (
        store.history(route_id),
        store.ledger(route_id, create=False),
        store.switches.holds(),
    )
    unfinished, suspension = history.unfinished(), ledger.dropouts.suspension()
    open_cases = sum(unfinished.get(status, 0) for status in CASE_STATUSES)
    supplied = dict.fromkeys(rule.to for rule in route.dispatch.rules) if route.dispatch else {}
    return RouteStatus(
        route=route_id,
        name=route.name or route_id,
        source=route.source.connection,
        target=route.target or ", ".join(supplied),
        transmitted=ledger.dropouts.transmitted(),
        open_cases=open_cases,
        backlog=max(sum(unfinished.values()) - open_cases, ledger.inbox.count()),
        automation="active" if route_id in store.switches.automated() else "paused",
        connection_holds={
            name: f"{holds[name].kind}: {holds[name].reason}" for name in route.connections if name in holds
        },
        running=desk.live.running(route_id) if desk.live else [],
        last_error=next((job_report(route_id, case) for case in history.cases(1)), None),
        suspended_cleanup=suspension._asdict() if suspension else None,
        next_incremental_run=next_incremental_run(desk.active.project, route, ledger),
        recent_runs=[run_report(route_id, row) for row in history.runs(_RECENT_RUNS)],
    )
