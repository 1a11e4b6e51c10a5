"""Runs scenarios one after another, and does nothing twice that they have in common."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from benchmarks.deployment import DEPLOYMENT, measure_deployment
from benchmarks.errors import Unavailable
from benchmarks.measuring import Contender, Sample, measure, run_peer, warm_up
from benchmarks.peers.roster import PEERS
from benchmarks.results import Results, summarise
from benchmarks.scaling import measure_scale
from benchmarks.scenarios import Scenario
from benchmarks.waybill_run import WAYBILL, run_waybill


class Programme(ExitStack):
    """Adds to `results`. The peers stay prepared until it is closed."""

    def __init__(self, results: Results, repeats: int, *, warming_up: bool) -> None:
        super().__init__()
        self._results, self._repeats, self._warming_up = results, repeats, warming_up
        self._prepared: dict[str, Contender | None] = {}
        self._samples: dict[tuple[str, Scenario], list[Sample]] = {}

    def run(self, scenario: Scenario) -> None:
        try:
            contenders = self._contenders(scenario)
            if scenario.scaling:
                self._results.scale = measure_scale(scenario, self._repeats)
            else:
                self._results.scenarios[scenario.name] = summarise(
                    scenario, self._measure(scenario, contenders)
                )
        except Unavailable as reason:
            self._results.left_out[scenario.name] = str(reason)

    def _measure(self, scenario: Scenario, contenders: dict[str, Contender]) -> dict[str, list[Sample]]:
        new = {name: one for name, one in contenders.items() if _work(name, scenario) not in self._samples}
        for name, samples in measure(scenario, new, self._repeats).items():
            self._samples[_work(name, scenario)] = samples
        found = {name: self._samples[_work(name, scenario)] for name in contenders}
        if scenario.deployed:
            found[DEPLOYMENT] = measure_deployment(scenario, self._repeats)
        return found

    def _contenders(self, scenario: Scenario) -> dict[str, Contender]:
        names = (WAYBILL, *scenario.peers)
        for name in names:
            if name not in self._prepared:
                self._prepared[name] = self._prepare(name)
        return {name: contender for name in names if (contender := self._prepared[name])}

    def _prepare(self, name: str) -> Contender | None:
        contender: Contender = run_waybill
        if name != WAYBILL:
            try:
                contender = partial(run_peer, PEERS[name], self.enter_context(PEERS[name].prepare()))
            except Unavailable as reason:
                self._results.left_out[name] = str(reason)
                return None
        if self._warming_up:
            warm_up({name: contender})
        return contender


def _work(contender: str, scenario: Scenario) -> tuple[str, Scenario]:
    """To a peer, a rerun is a run like the first. So is the direct run that a deployment is held against."""
    rerun = scenario.rerun and contender == WAYBILL
    return contender, replace(scenario, name="", title="", peers=(), deployed=False, rerun=rerun)
