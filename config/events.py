"""The event trigger. What it names decides its mode: nothing, another `object`, or a `procedure`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from waybill.config.conditions import Conditions
from waybill.config.model import Model, Text, as_list

Operation = Literal["created", "changed"]


class Event(Model):
    type: Literal["event"]
    operations: Annotated[list[Operation], BeforeValidator(as_list)] = []
    object: Text | None = None
    fetch_key: Annotated[list[Text], BeforeValidator(as_list)] = []  # a path for each part of the route's key
    when: Conditions = Field([], alias="if")
    procedure: Text | None = None

    @property
    def decides_alone(self) -> bool:
        """Whether the route's data filter is left out for its events."""
        return bool(self.object or self.procedure)
