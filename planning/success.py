"""`success`, compiled: what an answer must say for a write to count."""

from collections.abc import Callable
from typing import Any

from waybill.config.conditions import Conditions
from waybill.config.connections import Connection, RestConnection
from waybill.config.findings import Place
from waybill.config.route import Step
from waybill.mapping import Scope, compile_conditions


def compile_success(
    step: Step, connection: Connection | None, scope: Scope, place: Place
) -> Callable[[Any], bool] | None:
    """The step's own conditions replace the connection's, whose mistakes are reported with the settings."""
    if step.success:
        return answer_test(step.success, scope, place.at("success"))
    if isinstance(connection, RestConnection) and connection.success:
        return answer_test(connection.success, scope, Place(""))
    return None


def answer_test(conditions: Conditions, scope: Scope, place: Place) -> Callable[[Any], bool]:
    own = Scope(settings=scope.settings, tables=scope.tables)  # paths lead into the answer and nowhere else
    holds = compile_conditions(conditions, own, place)
    return lambda answer: holds({"OriginalPayload": answer, "EventType": None})
