"""Runs Waybill and the peers in turns against one server."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.peers.roster import Peer
from benchmarks.process import Usage, run_process, scratch_folder, tell
from benchmarks.scenarios import SCENARIOS, Scenario
from benchmarks.server.control import Server, serving
from benchmarks.server.observation import Observation

Sample = tuple[Usage, Observation]
Contender = Callable[[Scenario, Server, Path], Sample]


def run_peer(
    peer: Peer, environment: dict[str, str], scenario: Scenario, server: Server, scratch: Path
) -> Sample:
    folders = {"BENCHMARK_SCRATCH": str(scratch), "DLT_DATA_DIR": str(scratch)}
    usage = run_process([*peer.command, scenario.mode], environment | server.environment | folders)
    return usage, server.finish_run(peer.name)


def warm_up(contenders: Mapping[str, Contender]) -> None:
    """So that no timed run compiles bytecode or reads its libraries from a cold disk."""
    measure(replace(SCENARIOS["put"], name="warm-up", items=10), contenders, repeats=1)


def measure(scenario: Scenario, contenders: Mapping[str, Contender], repeats: int) -> dict[str, list[Sample]]:
    names = list(contenders)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    if not names:
        return samples
    with serving(scenario) as server:
        if scenario.wide:
            # The server renders a selection's pages when Waybill, the first contender, first asks for them.
            _sample(contenders[names[0]], scenario, server)
        for repeat in range(repeats):
            first = repeat % len(names)  # nobody always runs first, or last
            for name in names[first:] + names[:first]:
                usage, observation = _sample(contenders[name], scenario, server)
                samples[name].append((usage, observation))
                tell(f"{scenario.name} {repeat + 1}/{repeats} {name}", usage)
    return samples


def _sample(contender: Contender, scenario: Scenario, server: Server) -> Sample:
    with scratch_folder() as scratch:
        return contender(scenario, server, scratch)
