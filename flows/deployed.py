"""The entrypoints of all deployments: an attribute's name is a `FlowOutline`, and its value is that flow."""

import os
from pathlib import Path

from waybill.flows.definitions import FlowOutline
from waybill.flows.route_flow import RouteFlow, route_flow


def __getattr__(name: str) -> RouteFlow:
    try:
        outline = FlowOutline.parse(name)
    except ValueError:
        raise AttributeError(name) from None
    root = Path(os.environ.get("WAYBILL_PROJECT", "")).resolve()  # unused where WAYBILL_URL is set
    return route_flow(root, outline.route_id, outline.name, offers=outline.offers)
