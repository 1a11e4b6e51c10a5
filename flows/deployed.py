"""The entrypoints of all deployments: the attribute named as a route is that route's flow.

`prefect deploy` finds the route in the project's folder, and takes the flow's name and form from it. A worker
needs neither, and so no project.
"""

import os
from pathlib import Path
from urllib.parse import unquote

from prefect.runtime import flow_run

from waybill.config.environments import environment_root, settings_path
from waybill.engine.active import checked_draft, checked_route
from waybill.flows.definitions import definition
from waybill.flows.route_flow import RouteFlow, deployed_flow


def __getattr__(name: str) -> RouteFlow:
    if name.startswith("__"):
        raise AttributeError(name)
    route_id, root = unquote(name), Path(os.environ.get("WAYBILL_PROJECT", "")).resolve()
    if not os.environ.get("WAYBILL_URL"):
        root = environment_root(root, os.environ.get("WAYBILL_ENV"))
    if flow_run.id or not settings_path(root).is_file():
        return deployed_flow(root, route_id)
    draft = checked_draft(root)
    return deployed_flow(root, route_id, definition(draft, route_id, checked_route(draft, route_id)))
