"""Starting a reconcile, and what the last one has found."""

from fastapi import Response

from waybill.console.language import _
from waybill.console.rendering import address
from waybill.console.visit import Pages, Visit
from waybill.operations.reconciling import findings
from waybill.planning.request import RunRequest

_LISTED = 50


async def findings_page(visit: Visit) -> Response:
    route = await visit.route()
    if not (last := route.last_reconcile):
        return visit.go(address("routes", route.route), _("This route has not been reconciled yet."))
    found = await visit.ask(findings, route.route, last.run, visit.offset(_LISTED), _LISTED)
    return await visit.page("findings", route=route, findings=found, size=_LISTED)


async def reconcile(visit: Visit) -> Response:
    repair = bool(visit.text("repair"))
    if repair and not visit.text("confirmed"):
        return await visit.page("repair")
    return await visit.start([RunRequest("reconcile", repair=repair)])


PAGES: Pages = [
    ("GET", "/routes/{route}/findings", findings_page),
    ("POST", "/routes/{route}/reconcile", reconcile),
]
