"""What a run is asked to do."""

from dataclasses import dataclass

from waybill.state.rows import RunType


@dataclass(frozen=True)
class RunRequest:
    type: RunType = "full"
    force: bool = False
