"""The state in which a flow run ends. Only a run that needs no attention is green."""

from typing import Any

from prefect.client.schemas.objects import State
from prefect.states import Cancelled, Completed, Failed

from waybill.engine.reports import RunReport, composition, in_words


def final_state(report: RunReport, data: Any = None) -> State[Any]:
    name = in_words(report.status).capitalize()
    message = "; ".join(part.reason or composition(part.jobs) for part in report.parts)
    if report.status == "not_started":
        return Cancelled(name=name, message=message)
    if report.needs_attention:
        return Failed(name=name, message=message)
    return Completed(name="Completed" if report.status == "succeeded" else name, message=message, data=data)
