"""A Prefect server as a user's program sees it."""

import html
import os
import time
from datetime import datetime

import httpx
import pytest

from tests.site import wait_until

FULL = bool(os.environ.get("WAYBILL_FULL_FAULT_TEST"))
slow = pytest.mark.skipif(not FULL, reason="slow; set WAYBILL_FULL_FAULT_TEST=1")

_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
_client = httpx.Client(trust_env=False, verify=False, timeout=60)  # plain HTTP, and certificates load slowly


def eventually(condition, seconds=120):
    """Asks seldom enough to leave the server some processor time, and lets it be away for a while."""

    def look():
        try:
            return condition() or time.sleep(0.25)
        except httpx.TransportError:
            return time.sleep(0.25)

    return wait_until(look, seconds)


def moment(text):
    return datetime.fromisoformat(text).timestamp()


class PrefectApi:
    """Deployments and runs are those of one project."""

    def __init__(self, url, password, project="project"):
        self.url, self.password, self.project = url, password, project

    def __call__(self, path, body=None, method="POST"):
        answer = _client.request(
            method,
            f"{self.url}/api{path}",
            json={} if body is None else body,
            auth=tuple(self.password.split(":")),
        )
        if answer.status_code == 503:  # its database is busy, and Prefect's own clients ask again too
            return time.sleep(0.2) or self(path, body, method)
        return answer.raise_for_status().json() if answer.content else None

    def environment(self, folder):
        home = str(folder / "prefect-home")
        return {
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": self.password,
            "PREFECT_HOME": home,
        }

    def _of(self, name):
        return {"deployments": {"name": {"any_": [name]}}, "flows": {"name": {"like_": f"({self.project})"}}}

    def deployment(self, name):
        return next(iter(self("/deployments/filter", self._of(name))), {})

    def schedules(self, name):
        """By what they run."""
        return {one["parameters"].get("run"): one for one in self.deployment(name)["schedules"]}

    def change_schedule(self, schedule, **changes):
        self(f"/deployments/{schedule['deployment_id']}/schedules/{schedule['id']}", changes, "PATCH")

    def fill_in(self, name, first_year, last_year):
        """Scheduled runs in the past, as a downtime leaves them behind."""
        period = {"start_time": f"{first_year}-01-01T00:00:00Z", "end_time": f"{last_year}-12-31T00:00:00Z"}
        self(f"/deployments/{self.deployment(name)['id']}/schedule", period | {"min_runs": 100})

    def runs(self, name, *states):
        """Those that have ended, unless told; the oldest first."""
        wanted = {"flow_runs": {"state": {"type": {"any_": states or _ENDED}}}, "sort": "START_TIME_ASC"}
        return self("/flow_runs/filter", self._of(name) | wanted)

    def start(self, name, /, **options):
        return self(f"/deployments/{self.deployment(name)['id']}/create_flow_run", options)["id"]

    def run(self, run_id):
        return self(f"/flow_runs/{run_id}", method="GET")

    def set_state(self, run_id, kind, **state):
        self(f"/flow_runs/{run_id}/set_state", {"state": {"type": kind, **state}, "force": True})

    def ended(self, run_id):
        return eventually(lambda: (run := self.run(run_id))["state_type"] in _ENDED and run)

    def artifacts(self, run_id, kind):
        found = self(
            "/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run_id]}}, "sort": "CREATED_DESC"}
        )
        return [one for one in found if one["type"] == kind]

    def summary(self, run_id):
        """The newest."""
        return html.unescape(eventually(lambda: self.artifacts(run_id, "markdown"))[0]["data"])

    def progress(self, run_id):
        bar = self.artifacts(run_id, "progress")[0]
        return bar["data"], bar["description"]

    def logs(self, run_id):
        return self("/logs/filter", {"logs": {"flow_run_id": {"any_": [run_id]}}})

    def tasks(self, run_id, count=4):
        """By name, once so many have ended."""

        def ended():
            found = self("/task_runs/filter", {"flow_runs": {"id": {"any_": [run_id]}}})
            return len(found) >= count and all(one["state_type"] in _ENDED for one in found) and found

        return {one["name"]: one for one in eventually(ended)}

    def save_block(self, kind, name, /, **data):
        block_type = self(f"/block_types/slug/{kind}", method="GET")["id"]
        schemas = self("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [block_type]}}})
        block = {"name": name, "data": data, "block_type_id": block_type, "block_schema_id": schemas[0]["id"]}
        self("/block_documents/", block)
