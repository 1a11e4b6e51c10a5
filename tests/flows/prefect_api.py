"""A Prefect server as a user's program sees it."""

import time

import httpx
from playwright.sync_api import expect

from tests.site import wait_until

_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


def eventually(condition, seconds=90):
    """Asks seldom enough to leave the server some processor time, and lets it be away for a while."""

    def look():
        try:
            return condition() or time.sleep(0.25)
        except httpx.TransportError:
            return time.sleep(0.25)

    return wait_until(look, seconds)


class PrefectApi:
    def __init__(self, url, password):
        self.url, self.password = url, password

    def __call__(self, path, body=None, method="POST"):
        answer = httpx.request(
            method,
            f"{self.url}/api{path}",
            json=body or {},
            auth=tuple(self.password.split(":")),
            trust_env=False,
            verify=False,  # plain HTTP, and loading certificates is slow
            timeout=30,
        )
        if answer.status_code == 503:  # its database is busy, and Prefect's own clients ask again too
            return time.sleep(0.2) or self(path, body, method)
        return answer.raise_for_status().json() if answer.content else None

    def deployment(self, name):
        return next(iter(self("/deployments/filter", {"deployments": {"name": {"any_": [name]}}})), {})

    def runs(self, name, *states):
        """Those that have ended, unless told."""
        wanted = {
            "deployments": {"name": {"any_": [name]}},
            "flow_runs": {"state": {"type": {"any_": states or _ENDED}}},
        }
        return self("/flow_runs/filter", wanted)

    def start(self, name, **options):
        return self(f"/deployments/{self.deployment(name)['id']}/create_flow_run", options)["id"]

    def run(self, run_id):
        return self(f"/flow_runs/{run_id}", method="GET")

    def ended(self, run_id):
        eventually(lambda: self.run(run_id)["state_type"] in _ENDED)
        return self.run(run_id)

    def summary(self, run_id):
        artifacts = self("/artifacts/filter", {"flow_runs": {"id": {"any_": [run_id]}}})
        return "".join(one["data"] for one in artifacts if one["type"] == "markdown")

    def save_block(self, kind, name, /, **data):
        block_type = self(f"/block_types/slug/{kind}", method="GET")["id"]
        schemas = self("/block_schemas/filter", {"block_schemas": {"block_type_id": {"any_": [block_type]}}})
        block = {"name": name, "data": data, "block_type_id": block_type, "block_schema_id": schemas[0]["id"]}
        self("/block_documents/", block)

    def log_in(self, page):
        """Returns the address that the UI's pages start with."""
        page.goto(self.url)
        page.locator("input[type=password]").fill(self.password)
        page.keyboard.press("Enter")
        expect(page.locator("input[type=password]")).to_have_count(0, timeout=20_000)
        return page.url.partition("/dashboard")[0]
