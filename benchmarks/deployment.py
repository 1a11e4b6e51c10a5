"""The PUT run as a Prefect deployment under `waybill serve`, started as the UI would start it."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx

from benchmarks.errors import BenchmarkFailed
from benchmarks.measuring import Sample
from benchmarks.process import Usage, last_words_in, scratch_folder, tell, whole_environment, written_to
from benchmarks.scenarios import Scenario
from benchmarks.server.control import HOST, serving
from benchmarks.waybill_run import COMMAND, Project

DEPLOYMENT = "waybill-deployment"
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
_POLL_SECONDS = 1  # Prefect's answers take processor time from the run
_PATIENCE_SECONDS = 600
_STOP_SECONDS = 30

Found = TypeVar("Found")


def measure_deployment(scenario: Scenario, repeats: int) -> list[Sample]:
    """One service for all repeats. Each has a route of its own, and so an empty state."""
    routes, samples = [f"items-{repeat + 1}" for repeat in range(repeats)], []
    with serving(scenario) as server, scratch_folder() as scratch:
        project = Project(scenario, server, scratch)
        for route in routes:
            shutil.copyfile(project.route, project.route.with_stem(route))
        project.route.unlink()
        project.waybill("activate")
        with _served(project) as service, _wait_for(service, lambda: _prefect_api(project)) as api:
            deployments = _wait_for(service, lambda: _deployments(api, routes))
            for repeat, deployment in enumerate(deployments, 1):
                usage = _run(service, api, deployment)
                samples.append((usage, server.finish_run(DEPLOYMENT)))
                tell(f"{scenario.name} {repeat}/{repeats} {DEPLOYMENT}", usage)
    return samples


@contextmanager
def _served(project: Project) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as output:
        service = subprocess.Popen(
            [COMMAND, "serve", "--port", "0"],
            cwd=project.folder,
            env=whole_environment(project.environment),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        try:
            yield service
        except (BenchmarkFailed, httpx.HTTPError) as failure:
            raise BenchmarkFailed(f"{failure}\n{last_words_in(written_to(output))}") from None
        finally:
            service.terminate()
            with suppress(subprocess.TimeoutExpired):
                service.wait(_STOP_SECONDS)
            service.kill()


def _prefect_api(project: Project) -> httpx.Client | None:
    try:
        note = json.loads((project.folder / ".waybill" / "prefect" / "server.json").read_text())
    except (OSError, ValueError):
        return None
    user, _, password = note["password"].partition(":")
    url = f"http://{HOST}:{note['port']}/api"
    return httpx.Client(base_url=url, auth=(user, password), trust_env=False, timeout=30)


def _deployments(api: httpx.Client, routes: list[str]) -> list[str] | None:
    ids = {one["name"]: one["id"] for one in _answer(api.post("/deployments/filter", json={})) or ()}
    return [ids[route] for route in routes] if ids.keys() >= set(routes) else None


def _run(service: subprocess.Popen[bytes], api: httpx.Client, deployment: str) -> Usage:
    def final_state() -> Any:
        found = _answer(api.get(f"/flow_runs/{run['id']}"))
        return found and found["state_type"] in _ENDED and found["state"]

    started = time.perf_counter()
    # With the key, asking again after a lost answer does not start a second run.
    wish = {"parameters": {"run": "full"}, "idempotency_key": deployment}
    run = _wait_for(
        service, lambda: _answer(api.post(f"/deployments/{deployment}/create_flow_run", json=wish))
    )
    state = _wait_for(service, final_state)
    if state["type"] != "COMPLETED":
        raise BenchmarkFailed(f"the flow run ended as {state['name']}: {state['message']}")
    return Usage(time.perf_counter() - started)


def _answer(response: httpx.Response) -> Any:
    """None while Prefect's database is busy."""
    return None if response.status_code == 503 else response.raise_for_status().json()


def _wait_for(service: subprocess.Popen[bytes], look: Callable[[], Found | None]) -> Found:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while service.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := look():
                return found
        time.sleep(_POLL_SECONDS)
    raise BenchmarkFailed("`waybill serve` has ended, or its Prefect does not get on")
