"""A clock that moves only when told to, and an event loop on it that needs no thread."""

import asyncio
from collections import defaultdict, deque


class Clock:
    def __init__(self):
        self.now = 1000.0
        self.wall_offset = 1_800_000_000.0

    def monotonic(self):
        self.now += 1e-6  # as on a real machine, no two readings are equal
        return self.now

    def time(self):
        return self.monotonic() + self.wall_offset


class VirtualLoop(asyncio.BaseEventLoop):
    """`dice` decides how the work of threads interleaves with that of tasks."""

    def __init__(self, clock, dice):
        super().__init__()
        self._clock, self._dice = clock, dice
        self._selector = self
        self._queues = defaultdict(deque)
        self._done, self._deadline = None, 0

    def run_until(self, done, seconds):
        self._done, self._deadline = done, self._clock.now + seconds
        self.run_forever()

    def time(self):
        return self._clock.now

    def select(self, timeout):
        """Where a real loop would wait, the clock jumps."""
        left = self._deadline - self._clock.now
        if left <= 0 or self._done():
            self.stop()
        else:
            self._clock.now += left if timeout is None else min(timeout, left)
        return []

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()

        def work():
            if future.cancelled() and self._dice.random() < 0.5:  # or else the thread had begun already
                return
            try:
                finish, result = future.set_result, function(*arguments)
            except Exception as error:
                finish, result = future.set_exception, error
            self._soon(lambda: future.done() or finish(result))

        # The product's own executors have one thread, so they keep their order.
        queue = self._queues[executor] if executor else deque()
        queue.append(asyncio.Handle(work, (), self))
        self._soon(lambda: queue and queue.popleft()._run())
        return future

    def shut_down(self, executor):
        """Stands for `executor.shutdown()`, which waits for the work that was handed over."""
        queue = self._queues.pop(executor, ())
        while queue:
            queue.popleft()._run()

    def drop_tasks(self):
        """They are unwound, so that none is left to the garbage collector. That takes no time."""
        now = self._clock.now
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until(lambda: all(task.done() for task in tasks), 0.1)
        self._clock.now = now
        self.close()

    def _soon(self, callback):
        def count_down(turns):
            return self.call_soon(count_down, turns - 1) if turns else callback()

        if self._dice.random() < 0.1:  # a slow disk
            self.call_later(self._dice.choice([0.01, 0.1]), callback)
        else:
            self.call_soon(count_down, self._dice.choice([0, 0, 1, 3, 10]))

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass
