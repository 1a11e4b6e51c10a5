"""When a route starts by itself."""

from typing import Annotated

from pydantic import Field

from waybill.config.events import Event
from waybill.config.schedules import After, Schedule

Trigger = Annotated[Schedule | After | Event, Field(discriminator="type")]
