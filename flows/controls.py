"""What a person asks of a running run, by changing its flow run's state."""

from typing import NamedTuple

from waybill.flows.rest import Json

PREFECT = "Prefect"  # in the place of a person's name, which Prefect does not tell


class Stop(NamedTuple):
    by: str
    keeps_state: bool  # the flow run stays as the person has set it


def stop_asked(flow_run: Json | None) -> Stop | None:
    """None stands for a flow run that is deleted."""
    if flow_run is None:
        return Stop(f"a deletion in {PREFECT}", True)
    match flow_run["state_type"]:
        case "RUNNING":
            return None
        case "CANCELLING":
            return Stop(PREFECT, False)
        case "PAUSED" | "SCHEDULED":  # scheduled, if it was resumed before the pause was seen
            return Stop(f"a pause in {PREFECT}", True)
    return Stop(f"a change of state in {PREFECT}", True)
