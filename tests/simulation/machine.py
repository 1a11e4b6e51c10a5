"""The steps that Hypothesis mixes: what the source, people and the machine do, each under some faults."""

import json
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, assume, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.simulation.invariants import Invariants, doubts_create, is_dispute
from tests.simulation.model import FAULTS, WRITE_FAULTS, World, tally
from tests.simulation.process import Died, Process
from tests.simulation.project import PROJECTS, SETTLE, buyer_of, write_project
from waybill.config.errors import ConfigError, WaybillError
from waybill.engine.engine import Engine
from waybill.operations import cases, jobs
from waybill.operations.access import Access
from waybill.operations.activation import StateDecisions, activate
from waybill.operations.backup import backup
from waybill.operations.events import event_overview
from waybill.operations.recover import recover
from waybill.operations.restore import lift_restore_mark, restore
from waybill.operations.switching import switch
from waybill.planning.request import RunRequest
from waybill.state.events import Arrival
from waybill.state.rows import WAITING_STATUSES
from waybill.state.store import open_store

STEPS_PER_EXAMPLE = 80


class Conditions(NamedTuple):
    faults: tuple  # each strikes some of the requests or commits from now on
    dice: int  # decides which, and all delays
    seconds: float | None  # until the next step; None: until all runs have ended


class Decision(NamedTuple):
    case: object
    how: str
    options: dict


conditions = st.builds(
    Conditions,
    st.tuples(
        st.sampled_from([None, "rejection", "rejection", *WRITE_FAULTS]),
        st.sampled_from([*[None] * len(FAULTS), *FAULTS]),
        st.sampled_from([*[None] * len(FAULTS), *FAULTS]),
    ).map(lambda faults: tuple(filter(None, faults))),
    st.integers(0, 255),
    st.sampled_from([None, None, None, 0.001, 0.03, 0.35, 0.7, 1.5]),
)
picks = st.integers(0, 5)
changes = st.sampled_from(
    ["new value", "earlier value", "new value", "main", "other", "deleted", "new records"]
)


def prepare(root, routes):
    """An activated project with its state files, to be copied."""
    write_project(root, routes)
    with open_store(root, "a simulation", patience=0, on_wait=print) as store:
        engine = Engine(root, store)
        activate(engine, StateDecisions())
        store.events.database(create=True)
        for route in routes:
            store.route(route.id)
            switch(engine, route.id, True)


def pick(among, number):
    return among[number % len(among)]


class Simulation(RuleBasedStateMachine):
    def __init__(self, routes, prepared):
        super().__init__()
        self.routes, self.prepared, self.root = routes, prepared, prepared.with_name("project")
        self.world, self.process, self.stack = World(), None, ExitStack()
        self.steps, self.last_stop = 0, 0
        self.backup, self.restoring = None, False
        self.decisions = []  # each was true when its page was shown

    @initialize()
    def begin(self):
        self.keys, self.unused_keys = [], sorted({key for route in self.routes for key in route.keys})
        self.is_queue = self.routes[0].is_queue
        self.watcher = self.world.watcher = Invariants(self.world, self.routes)
        self.stack.enter_context(patch.object(time, "time", self.world.clock.time))
        self.stack.enter_context(patch.object(time, "monotonic", self.world.clock.monotonic))
        self.stack.enter_context(patch("waybill.planning.change_filter.OVERLAP", 1))  # lists here are short
        shutil.copytree(self.prepared, self.root)
        self.stack.callback(shutil.rmtree, self.root)
        recover(Access(self.root, print), moved=True, outdated=False)
        self.process = Process(self.root, self.world, self.routes)
        self.stack.callback(lambda: self.process.close())
        self.add_records()

    # The source

    @rule(key=picks, how=changes, under=conditions)
    def change_with_event(self, key, how, under):
        with self.step("change with an event", under):
            self.change_source(key := pick(self.keys, key), how)
            if self.is_queue:
                self.world.queue.append(pick(self.world.versions[key][1:], under.dice))  # a repeat
            else:
                self.announce(key)

    @rule(key=picks, how=changes, under=conditions)
    def change_unannounced(self, key, how, under):
        with self.step("change", under):
            self.change_source(pick(self.keys, key), how)

    @rule(key=picks, how=changes, route=picks, cleanup=st.booleans(), under=conditions)
    def change_and_run(self, key, how, route, cleanup, under):
        with self.step("change and run", under):
            self.change_source(pick(self.keys, key), how)
            route = pick(self.routes, route)
            self.start(route, RunRequest(cleanup=cleanup and route.deactivates))

    # The target

    @precondition(lambda self: any(self.world.target.values()))
    @rule(
        key=picks,
        how=st.sampled_from(["edited", "switched", "deleted"]),
        then=st.sampled_from([None, "report", "repair", "repair"]),
        under=conditions,
    )
    def edit_the_target(self, key, how, then, under):
        with self.step(f"outside edit{f' and {then}' if then else ''}", under):
            key = pick(self.keys, key)
            route = pick([route for route in self.routes if key in route.keys], under.dice)
            if self.world.edit_target(route.collection, key, how):
                self.watcher.edited(key, how)
            if then:
                self.start(route, RunRequest("reconcile", repair=then == "repair"))

    # Runs

    @rule(route=picks, repair=st.booleans(), under=conditions)
    def reconcile(self, route, repair, under):
        with self.step("reconcile: repair" if repair else "reconcile", under):
            self.start(pick(self.routes, route), RunRequest("reconcile", repair=repair))

    @rule(
        route=picks,
        kind=st.sampled_from(["usual", "full", "cleanup", "forced", "transfer", "dry", "release", "discard"]),
        under=conditions,
    )
    def run(self, route, kind, under):
        route = pick(self.routes, route)
        if route.is_queue and kind != "dry":
            kind = "usual"
        elif not route.deactivates and kind in ("cleanup", "release", "discard"):
            kind = "full"
        requests = {
            "usual": RunRequest(),
            "full": RunRequest("full"),
            "cleanup": RunRequest(cleanup=True),
            "forced": RunRequest(force=True),
            "transfer": RunRequest(
                "targeted", keys=(pick([key for key in self.keys if key in route.keys], under.dice),)
            ),
            "dry": RunRequest(dry=True, cleanup=route.deactivates),
            "release": RunRequest("cleanup"),
        }
        with self.step(f"run: {kind}", under):
            if kind == "discard":
                self.watcher.discarding(route)
                self.process.call(cases.discard_cleanup, route.id)
            else:
                self.start(route, requests[kind])

    @precondition(lambda self: self.process.engine.live.running())
    @rule(run=picks, under=conditions)
    def cancel(self, run, under):
        with self.step("cancel", under):
            live = self.process.engine.live
            task = live.find(pick(live.running(), run).ticket).task
            if not task.cancelling():
                task.cancel()

    # People

    @precondition(lambda self: self.watcher.cases)
    @rule(case=picks, how=st.sampled_from(["resolve", "retry", "dismiss", "look"]), under=conditions)
    def decide(self, case, how, under):
        with self.step(f"decide: {how}", under):
            case = pick(list(self.watcher.cases.values()), case)
            decision = self.look_up(case) if how in ("resolve", "look") else Decision(case, how, {})
            if decision and decision.options:
                self.decisions.append(decision)
            if decision and how != "look":
                self.submit(decision)

    @precondition(lambda self: self.decisions)
    @rule(age=picks, under=conditions)
    def decide_on_an_old_page(self, age, under):
        with self.step("decide: on an old page", under):
            self.submit(pick(self.decisions[::-1][:2], age))

    @precondition(lambda self: self.watcher.cases)
    @rule(case=picks, under=conditions)
    def decide_twice(self, case, under):
        """The same command again, which names no attempt."""
        with self.step("decide: twice", under):
            decision = self.look_up(pick(list(self.watcher.cases.values()), case))
            if decision and decision.options:
                decision = decision._replace(options=decision.options | {"attempts": {}})
                self.submit(decision)
                self.wait(under.seconds)
                self.submit(decision)

    # The machine. Stopping the process is slow, so it is rationed.

    @precondition(lambda self: self.process.engine.live.running() or self.world.on_the_way)
    @rule(seconds=st.sampled_from([120, -120, 2, -2, 90_000]), under=conditions)
    def step_the_clock(self, seconds, under):
        with self.step("clock step", under):
            self.world.clock.wall_offset += seconds

    @precondition(lambda self: self.process.engine.live.running() and self.steps > self.last_stop + 8)
    @rule(under=conditions)
    def crash(self, under):
        with self.step("crash", under):
            self.last_stop = self.steps
            self.process.crash()

    @precondition(lambda self: self.steps > (self.last_stop + 16 if self.backup else 8))
    @rule(lost=st.booleans(), under=conditions)
    def back_up_or_restore(self, lost, under):
        self.last_stop = self.steps
        name = "backup" if not self.backup else "restore: state lost" if lost else "restore: state readable"
        with self.step(name, under._replace(faults=())):
            if self.backup:
                self.restore_backup(lost)
            else:
                self.backup = Path(backup(self.process.engine).path), self.watcher.remembered()

    @precondition(lambda self: self.restoring)
    @rule()
    def follow_the_manual(self):
        with self.step("the steps after a restore", Conditions((), 0, None)):
            self.finish_restore()

    @precondition(lambda self: self.steps % 8 == 7)
    @rule()
    def recover(self):
        with self.step("faults stop", Conditions((), 0, None)):
            self.converge()

    @invariant()
    def nothing_is_violated(self):
        assert not self.watcher.violations, self.watcher.violations[0]

    def teardown(self):
        with self.stack:
            try:
                if self.process and not sys.exception():
                    self.converge()
                    self.nothing_is_violated()
            finally:
                if isinstance(sys.exception(), Exception):
                    note("\n".join(self.world.trace))

    @contextmanager
    def step(self, name, under):
        assume(self.steps or under.dice)  # Hypothesis first tries the plainest step, over and over
        self.steps += 1
        tally["step", name] += 1
        self.world.log(f"--- {self.steps}. {name}")
        self.world.faults = under.faults
        self.world.dice.seed(under.dice)
        random.seed(under.dice)
        try:
            yield
        except (WaybillError, Died) as error:
            self.world.log(f"refused: {error!r}")
        self.wait(under.seconds)

    def wait(self, seconds=None):
        process = self.process
        if seconds is None:
            process.run_for(0.01)
            process.wait_until(lambda: not process.engine.live.running())
        else:
            process.run_for(seconds)
        if not process.alive:
            self.restart()
        self.see_cases()

    def restart(self, meanwhile=lambda: None):
        self.process.close()
        self.world.faults = ()
        self.world.clock.now += 0.05
        meanwhile()
        self.process = Process(self.root, self.world, self.routes)
        self.world.catch_up()

    def see_cases(self):
        if self.process.cases_may_differ:
            with patch.object(self.world, "faults", ()):
                known, found = self.watcher.cases, {}
                for case in jobs.cases(self.process.engine, None, [], 100):
                    last = known.get((case.route, case.key))
                    if not last or (last.id, last.finished_at) != (case.id, case.finished_at):
                        [last] = jobs.cases(self.process.engine, case.route, [case.key], 1, details=True)
                    found[case.route, case.key] = last
            self.watcher.see_cases(found, self.in_backlog)
            self.process.cases_may_differ = False

    def in_backlog(self, route_id, key):
        return bool(self.process.engine.store.history(route_id).cases(1, [key], WAITING_STATUSES))

    def add_records(self):
        """Changes go to the newest pair, and now and then to the one before."""
        pair, self.unused_keys = self.unused_keys[:2], self.unused_keys[2:]
        self.keys = [*pair, *pair, *self.keys][:6]
        for key in pair:
            self.change_source(key, "new value")

    def change_source(self, key, how):
        if how == "new records":
            self.add_records()
            return
        self.world.change(key, "new value" if self.is_queue else how)
        if self.is_queue:
            self.world.queue.append(self.world.record(key))

    def announce(self, key):
        routes = [route for route in self.routes if key in route.keys]
        arrivals = [
            Arrival(one.id, f"{self.steps}", one.endpoint, json.dumps(key), "changed") for one in routes
        ]
        self.process.call(lambda engine: engine.store.events.receive(arrivals))
        self.watcher.announced[key] = len(self.world.versions[key])
        for worker in self.process.workers:
            worker.wake()

    def start(self, route, request):
        async def start(engine):
            return engine.live.start(route.id, request)

        return self.process.call(start)

    def run_to_end(self, route, request):
        run = self.start(route, request)
        self.wait()
        return run.view.report

    def look_up(self, case):
        """What a careful person decides after a look at the target. None while a write is on its way."""
        route = self.watcher.routes[case.route]
        if self.world.on_the_way:
            return None
        if is_dispute(case):
            held, options = self.watcher.held(route, case.key), {"attempts": {case.key: case.attempt}}
            return Decision(case, "dismiss", {}) if held else Decision(case, "not_there", options)
        if not doubts_create(route, case):
            return Decision(case, "retry", {})
        held = self.world.target[case.step].get(buyer_of(case.key) if case.step == "customers" else case.key)
        options = {"attempts": {case.key: case.attempt}}
        if not held:
            return Decision(case, "not_there", options)
        if self.watcher.is_forgotten(route, case.key) and "unknown" in case.reason:
            return Decision(case, "dismiss", {})  # it may be the document of the lost state, not this one
        key = None if case.step == "accounts" else held["id"]
        return Decision(case, "there", options | {"target_key": key, "anyway": True})

    def submit(self, decision):
        case, how, options = decision
        if self.is_queue and self.watcher.superseded(case.source):
            if case not in self.watcher.cases.values():
                return
            how = "dismiss"  # after a restore, only a person can see that the target has a later message
        self.world.log(f"a person decides on {case.route} {case.key} {case.id}: {how} {options or ''}")
        self.watcher.deciding(case, how)
        if how == "dismiss":
            self.process.call(cases.dismiss, case.route, [case.key])
            self.watcher.dismissed(case)
            requests = []
        elif how == "retry":
            requests = self.process.call(cases.retries, case.route, [case.key])
        else:
            requests = self.process.call(cases.resolve, case.route, [case.key], how, **options)
        tally["accepted", how] += 1
        for request in requests:
            self.start(self.watcher.routes[case.route], request)

    def work_off_cases(self):
        for _ in range(12):
            self.process.run_for(SETTLE, lambda: self.world.catch_up() or not self.world.on_the_way)
            self.wait()
            before = dict(self.watcher.cases)
            for name in before:
                if (case := self.watcher.cases.get(name)) and (decision := self.look_up(case)):
                    with suppress(ConfigError):
                        self.submit(decision)
                    self.wait()
            if [one.reason for one in before.values()] == [one.reason for one in self.watcher.cases.values()]:
                return

    def restore_backup(self, lost):
        path, remembered = self.backup

        def while_stopped():
            if lost:
                for part in ("project.duckdb", "events.duckdb"):
                    (self.root / ".waybill" / part).unlink()
                shutil.rmtree(self.root / ".waybill" / "routes")
                # Nothing remembers what is on its way, so only the time that a restore takes can cover it.
                self.world.clock.now += SETTLE
            restore(Access(self.root, print), path, force=True)

        self.restart(while_stopped)
        self.watcher.restored(remembered, lost=lost)
        self.restoring, self.decisions = True, []

    def finish_restore(self):
        self.wait()
        for route in self.routes:
            self.run_to_end(route, RunRequest())
            self.work_off_cases()
            self.watcher.shown_again(route)
            if not route.is_queue:  # which has a step without `find`, and so keeps its mark
                with suppress(ConfigError):
                    self.process.call(lift_restore_mark, route.id)
            self.process.call(switch, route.id, True)
        self.restoring = False

    def converge(self):
        """Faults stop. First the events must get through, then a full run and a repair must mend all."""
        self.world.faults = ()
        self.world.log("--- faults stop")
        if self.restoring:
            self.finish_restore()
        self.wait()
        for _ in range(20):
            if not any(route.waiting for route in event_overview(self.process.engine).routes):
                break
            for worker in self.process.workers:
                worker.wake(hasten=True)
            self.wait(0.5)
            self.wait()
        self.watcher.check_events()
        self.run_in_full()
        if self.watcher.cases:  # which must not hide anything
            self.work_off_cases()
            self.run_in_full()
        if self.watcher.edits:  # which no run can see
            for route in self.routes:
                report = self.run_to_end(route, RunRequest("reconcile", repair=True))
                if report and report.status == "cleanup_suspended":
                    self.run_to_end(route, RunRequest("cleanup"))
            self.watcher.check_repairs()

    def run_in_full(self):
        for route in self.routes:
            request = RunRequest("full" if route.reviews_exits else None, cleanup=route.deactivates)
            report = self.run_to_end(route, request)
            if report and any("settled first" in str(job.reason) for job in report.parts[0].problems):
                self.wait(SETTLE)  # a create that may still land is a fault that has not stopped yet
                report = self.run_to_end(route, request)
            if report and report.status == "cleanup_suspended":
                self.run_to_end(route, RunRequest("cleanup"))
        if self.world.on_the_way:
            self.wait(SETTLE)
        self.watcher.check_target()


def simulate(project, examples, number):
    """The same `number` gives the same examples. SHRINK is the seconds to spend on shortening a failure."""
    shrink = float(os.environ.get("SHRINK", 30))
    chosen = settings(
        max_examples=examples,
        stateful_step_count=STEPS_PER_EXAMPLE,
        database=None,
        deadline=None,
        phases=[Phase.generate, *([Phase.shrink] if shrink else [])],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    # Steps are dear, so none go to near copies of an example, or to examples that lack most of the rules.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder,
        patch("hypothesis.internal.conjecture.engine.ConjectureRunner.generate_mutations_from"),
        patch("hypothesis.strategies._internal.featureflags.FeatureFlags.is_enabled", lambda *_: True),
        patch("hypothesis.internal.conjecture.engine.MAX_SHRINKING_SECONDS", shrink),
    ):
        routes, prepared = PROJECTS[project], Path(folder) / "prepared"
        prepare(prepared, routes)
        run_state_machine_as_test(seed(number)(lambda: Simulation(routes, prepared)), settings=chosen)
