"""One life of the service: the real engine and event workers on real state files, until it dies."""

import asyncio
import inspect
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from unittest.mock import patch

import httpx

from tests.simulation.loop import VirtualLoop
from tests.simulation.model import COMMIT_FAULTS, current_run
from waybill.config.errors import RunAborted, WaybillError
from waybill.engine.engine import Engine
from waybill.engine.events.bundles import BundleSender
from waybill.engine.events.worker import EventWorker
from waybill.state.database import Database
from waybill.state.store import open_store

LONGEST_WAIT = 300
# Not into the temporary list of what a scan has seen, nor to set up an empty state in memory.
LASTING_WRITE = re.compile(r"\s*(INSERT INTO|UPDATE|DELETE FROM) (?!seen|migrations)")
ABOUT_A_RUN = re.compile(r"(INSERT INTO|DELETE FROM) (runs|positions) ")


class Died(Exception):
    """Ends whatever a process was doing when it crashed."""


class WatchedEngine(Engine):
    """Shows every run to the invariants, also those that events or other runs start."""

    process = None

    async def _run(self, active, route_id, request, observer):
        process, watcher = self.process, self.process.world.watcher
        run = watcher.run_begins(route_id, request)
        outer = current_run.set(run)
        try:
            report = await super()._run(active, route_id, request, observer)
        except BaseException as error:
            if process.alive:
                watcher.run_raised(run, error)
            raise
        finally:
            current_run.reset(outer)
        if process.alive:
            watcher.run_ended(run, report)
        return report


class Process:
    def __init__(self, root, world, routes):
        self.world, self.alive, self.cases_may_differ = world, True, True
        self.loop = VirtualLoop(world.clock, world.dice)
        self.loop.set_exception_handler(self._loop_failed)
        self._patches, self._state = ExitStack(), ExitStack()
        store = self._state.enter_context(open_store(root, "a simulation", patience=0, on_wait=print))
        store.active_snapshot_id = cache(store.active_snapshot_id)  # asked all the time, and never changed
        self.engine = WatchedEngine(root, store)
        self.engine.process = self
        self._patches.enter_context(patch("waybill.connectors.http.transport_for", lambda *_, **__: self))
        self._patches.enter_context(patch.object(Database, "transaction", self._transaction()))
        self._patches.enter_context(patch.object(Database, "run", self._run()))
        self._patches.enter_context(
            patch.object(ThreadPoolExecutor, "shutdown", lambda pool, *_, **__: self.loop.shut_down(pool))
        )
        self._patches.enter_context(patch.object(logging.getLogger("waybill"), "handle", self._logged))
        self.workers = [
            EventWorker(self.engine, route.id, BundleSender(route.id, self.engine))
            for route in routes
            if not route.is_queue
        ]
        self._working = [self.loop.create_task(self._keep_working(worker)) for worker in self.workers]

    def crash(self):
        """From this instant, nothing of it reaches the state or the network."""
        if self.alive:
            self.alive = False
            self.world.log("the process ends")
            self.world.watcher.process_ended()
            self._state.close()

    def close(self):
        self.crash()
        self.loop.drop_tasks()
        self._patches.close()

    def run_for(self, seconds, until=lambda: False):
        if self.alive:
            self.loop.run_until(lambda: not self.alive or until(), seconds)
            self.world.catch_up()

    def wait_until(self, done):
        deadline = self.world.clock.now + LONGEST_WAIT
        self.run_for(LONGEST_WAIT, done)
        while self.alive and not done() and (left := deadline - self.world.clock.now) > 0:
            self.run_for(left, done)  # the loop's last turn has started more work
        assert not self.alive or done(), f"still waiting after {LONGEST_WAIT} s"

    def call(self, operation, *arguments, **options):
        """As the service calls an operation, while its runs go on."""
        if inspect.iscoroutinefunction(operation):
            work = operation(self.engine, *arguments, **options)
        else:
            work = asyncio.to_thread(operation, self.engine, *arguments, **options)
        task = self.loop.create_task(work)
        self.wait_until(task.done)
        if not self.alive:
            raise Died
        return task.result()

    async def handle_async_request(self, request: httpx.Request):
        """In the place of the connectors' transport."""
        if not self.alive:
            raise Died
        return await self.world.exchange(request.method, str(request.url), request.read(), self.crash)

    def _transaction(self):
        real = Database.transaction

        @contextmanager
        def transaction(database):
            commits = self.alive and not database._in_transaction  # an inner one does not
            fault = self.world.fault(COMMIT_FAULTS, 0.1) if commits else None
            with suppress(Died), real(database):
                yield
                if fault in ("failed commit", "crash before a commit"):
                    raise Died
            if fault:
                self.world.log(f"{current_run.get() or 'no run'}: [{fault}]")
                if fault.startswith("crash"):
                    self.crash()
                raise RunAborted("the state cannot be used: no space left on device")

        return transaction

    def _run(self):
        real = Database.run

        def run(database, sql, *parameters):
            if LASTING_WRITE.match(sql):
                self.cases_may_differ |= not ABOUT_A_RUN.match(sql)
                self.world.watcher.writing(current_run.get(), sql)
            elif sql.startswith("ATTACH"):
                real(database, "PRAGMA disable_optimizer")  # on so few rows it only takes time
            return real(database, sql, *parameters)

        return run

    async def _keep_working(self, worker):
        while True:
            try:
                await worker.work()
            except WaybillError:
                await asyncio.sleep(1)
            except Exception as error:
                self._defect("an event worker", error)
                return

    def _logged(self, record):
        if record.exc_info:
            self._defect(record.getMessage(), record.exc_info[1])

    def _loop_failed(self, loop, context):
        if "handle" in context:  # the others come from the garbage collector, at no certain time
            self._defect(context["message"], context["exception"])

    def _defect(self, where, error):
        if self.alive:
            self.world.watcher.raised(where, error)
