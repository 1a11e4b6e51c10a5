"""The entrypoints of all deployments: an attribute is named ROUTE/OFFERS/TITLE, and is that flow."""

import os
from pathlib import Path
from urllib.parse import unquote

from waybill.flows.route_flow import RouteFlow, route_flow


def __getattr__(name: str) -> RouteFlow:
    try:
        route_id, offers, title = map(unquote, name.split("/"))
    except ValueError:
        raise AttributeError(name) from None
    root = Path(os.environ.get("WAYBILL_PROJECT", "")).resolve()  # unused where WAYBILL_URL is set
    return route_flow(root, route_id, title, offers=offers.split("+"))
