"""What the last reconciles have found, a page at a time."""

from waybill.config.errors import ConfigError
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.state.reconciliations import Booking, Drift, Reconciliation, Reconciliations


@operation("execution", "read")
def last_reconcile(engine: Engine, route_id: str) -> Reconciliation:
    if not (last := _results(engine, route_id).last()):
        raise ConfigError(f'"{route_id}" has not been reconciled yet')
    return last


@operation("execution", "read")
def findings(engine: Engine, route_id: str, run: int, start: int, count: int) -> list[Drift]:
    """The open ones first, and among them the gravest."""
    return _results(engine, route_id).drifts(run, max(start, 0), max(count, 0))


@operation("execution", "read")
def bookings(
    engine: Engine, route_id: str, run: int, start: int, count: int
) -> list[tuple[Booking, list[Drift]]]:
    return _results(engine, route_id).bookings(run, max(start, 0), max(count, 0))


def _results(engine: Engine, route_id: str) -> Reconciliations:
    engine.active.route(route_id)
    return engine.store.route(route_id, create=False).reconciliations
