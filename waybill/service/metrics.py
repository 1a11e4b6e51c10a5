"""The status in Prometheus's text format."""

from collections.abc import Callable
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.operations.incidents import INCIDENT_KINDS
from waybill.operations.status import RouteStatus, status


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


_OF_ROUTES: dict[str, tuple[str, Callable[[RouteStatus], float | None]]] = {
    "automated": ("1 unless the automation is paused", lambda one: one.automation == "active"),
    "running": ("Runs in flight", lambda one: len(one.running)),
    "transmitted_records": ("Records that the target has", lambda one: one.transmitted),
    "open_cases": ("Records that wait for a person", lambda one: one.open_cases),
    "backlog": ("Jobs and messages that wait for a run", lambda one: one.backlog),
    "waiting_events": (
        "Events that wait",
        lambda one: one.incoming_events.count if one.incoming_events else 0,
    ),
    "oldest_event_age_seconds": (
        "How long the oldest event has waited",
        lambda one: one.incoming_events.oldest_seconds if one.incoming_events else 0,
    ),
    "last_success_timestamp_seconds": (
        "When the last run that got through ended",
        lambda one: _seconds(one.last_success),
    ),
    "recent_operations": ("Jobs of the last 24 hours", lambda one: one.figures.last_24_hours.operations),
    "recent_error_ratio": (
        "The share of the last 24 hours' settled jobs that ended in clarification",
        lambda one: (one.figures.last_24_hours.error_rate or 0) / 100,
    ),
}


@operation("execution", "read")
def metrics(engine: Engine) -> str:
    report, registry = status(engine), CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"waybill_{name}", meaning, labels, registry=registry)

    gauge("needs_attention", "1 while `waybill status --check` exits with 1").set(bool(report.incidents))
    counts = gauge("incidents", "Incidents that go on", "kind")
    for kind in INCIDENT_KINDS:
        counts.labels(kind).set(sum(one.kind == kind for one in report.incidents))
    going_on = gauge("incident", "1 for each incident that goes on", "kind", "subject")
    for incident in report.incidents:
        going_on.labels(*incident.name).set(1)
    for name, (meaning, value_of) in _OF_ROUTES.items():
        values = gauge(f"route_{name}", meaning, "route")
        for route in report.routes:
            if (value := value_of(route)) is not None:
                values.labels(route.route).set(value)
    if whole := [one for one in engine.store.scheduled_backups.all() if not one.failure]:
        gauge("last_backup_timestamp_seconds", "When the last whole scheduled backup was made").set(
            whole[0].made_at
        )
    return generate_latest(registry).decode()
