"""The world outside Waybill: a source, a target, and the faults on the way to them."""

import asyncio
import heapq
import json
from collections import Counter, defaultdict
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from random import Random
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.simulation.loop import Clock
from tests.simulation.project import SETTLE, TIMEOUT, buyer_of

PAGE = "<html><body>Back soon</body></html>"
REFUSED, BROKEN, SILENCE = "no connection", "the connection broke", "no answer in time"

# When the target stores the write, and what comes back in place of its own answer.
WRITE_FAULTS = {
    "rejection": ("never", (422, {"message": "not this one"})),
    "no connection": ("never", REFUSED),
    "429": ("never", (429, "slow down")),
    "500": ("never", (500, "internal error")),
    "500, stored": ("now", (500, "internal error")),
    "503": ("never", (503, PAGE)),
    "504, stored": ("now", (504, PAGE)),
    "504, stored late": ("late", (504, PAGE)),
    "lost request": ("never", SILENCE),
    "lost answer": ("now", BROKEN),
    "lost answer, stored late": ("late", BROKEN),
    "time-out, stored late": ("late", SILENCE),
    "200 page": ("never", (200, PAGE)),
    "202 page": ("never", (202, PAGE)),
    "errors in a 200": ("never", (200, {"errors": ["not this one"]})),
    "ok false in a 200": ("never", (200, {"ok": False})),
    "no key in the answer": ("now", (200, {})),
    "crash on the wire": ("late", SILENCE),
}
READ_FAULTS = {
    "read: 503": (503, PAGE),
    "read: broken": BROKEN,
    "read: 200 page": (200, PAGE),
    "read: a proxy's 404": (404, PAGE),
    "read: a gateway's 404": (404, {"message": "no Route matched with those values"}),
}
EMPTY_LIST = "read: empty list"
# Once one of these has struck, it holds for the rest of that run, and so for its cleanup's second scan.
SHORT_LIST, UNSTABLE_LIST = PAGING_FAULTS = "read: short list", "read: unstable list"
COMMIT_FAULTS = ["failed commit", "failed commit, stored", "crash before a commit", "crash after a commit"]
FAULTS = [*WRITE_FAULTS, *READ_FAULTS, EMPTY_LIST, *PAGING_FAULTS, *COMMIT_FAULTS]

current_run = ContextVar("current_run", default=None)
tally = Counter()  # over all examples


@dataclass
class Write:
    """One document on its way to the target."""

    run: object
    method: str
    collection: str
    document: dict
    versions: int  # how many its source record had when it was sent

    @property
    def ref(self):
        return self.document["ref"]


class World:
    """`watcher` is told of each write when it is sent, and again just before it is stored."""

    def __init__(self):
        self.clock, self.dice, self.faults = Clock(), Random(0), ()
        self.watcher, self.trace = None, []
        self.versions = defaultdict(lambda: [None])  # by key; None while the record does not exist
        self.queue, self.delivered, self.acknowledged = [], set(), set()
        self.target = defaultdict(dict)  # by collection and `ref`
        self.on_the_way, self._deleted_ids = [], set()
        self._numbers = count(1)
        self._paging_faults = {}  # by run

    def log(self, text):
        self.trace.append(f"{self.clock.now - 1000:8.3f}  {text}")

    def fault(self, among, chance):
        possible = [name for name in self.faults if name in among]
        if possible and self.dice.random() < chance:
            tally["fault", name := self.dice.choice(possible)] += 1
            return name
        return None

    def record(self, key):
        return self.versions[key][-1]

    def change(self, key, how):
        """`how` is a group to move to, or what happens to the value."""
        number, earlier = next(self._numbers), [one for one in self.versions[key] if one]
        record = {"ref": key, "value": number, "group": "main", "buyer": buyer_of(key), "frozen": False}
        record |= (self.record(key) or {}) | {"changed": number}
        if how == "new value":
            record |= {"value": number, "frozen": not record["frozen"]}
        elif how == "earlier value":
            last = next((one for one in earlier[::-1] if one["value"] != record["value"]), record)
            record |= {"value": last["value"], "frozen": last["frozen"]}
        elif how != "deleted":
            record["group"] = how
        self.versions[key].append(None if how == "deleted" else record)
        self.log(f"source {key}: {self.record(key)}")

    def edit_target(self, collection, key, how):
        """As a person in the shop would. False if there is nothing to edit."""
        rows = self.target[collection]
        if not (held := rows.get(key)):
            return False
        if how == "deleted":
            self._deleted_ids.add(rows.pop(key)["id"])
        elif "on" in held:
            rows[key] = held | {"on": not held["on"]}
        else:
            rows[key] = held | ({"active": not held["active"]} if how == "switched" else {"value": -1})
        self.log(f"somebody edits {collection}/{key}: {rows.get(key)}")
        return True

    def catch_up(self):
        """Carries out the requests whose time has come, whether or not their sender is still there."""
        while self.on_the_way and self.on_the_way[0][0] <= self.clock.now:
            heapq.heappop(self.on_the_way)[2]()

    async def exchange(self, method, url, body, crash):
        self.catch_up()
        run, address = current_run.get(), urlsplit(url)
        path, content = address.path.split("/")[2:], json.loads(body or "null")
        at_source, delay = address.hostname == "source.test", self.dice.choice([0.002, 0.02, 0.3])
        label = f"{run or 'a person'}: {method} {'/'.join(path)} {content or ''}"
        headers = {}
        tally["work", "reads" if method == "GET" else "writes"] += 1
        if method == "GET":
            lists = at_source and len(path) == 2
            fault = self.fault([*READ_FAULTS, EMPTY_LIST] if lists else READ_FAULTS, 0.3)
            await asyncio.sleep(delay)
            self.catch_up()
            if fault == EMPTY_LIST:
                run.misled, answer = True, (200, [])
            else:
                answer = READ_FAULTS.get(fault) or (self._source if at_source else self._target)(*path)
            if address.query and not fault:
                headers["x-total-count"] = str(len(answer[1]))
                answer = 200, self._page(run, answer[1], **dict(parse_qsl(address.query)))
            if lists and address.path.startswith("/slow/"):
                await asyncio.sleep(self.dice.choice([0, 2, 4]))
        else:
            fault = self.fault(WRITE_FAULTS, 0.5)
            self.log(f"{label} is sent{f' [{fault}]' if fault else ''}")
            answer = await self._write(run, method, path, content, fault, delay, crash)
        await asyncio.sleep(TIMEOUT - delay if answer is SILENCE else self.dice.choice([0.002, 0.02, 0.3]))
        self.log(f"{label} -> {answer}")
        if isinstance(answer, str):
            raise httpx.ConnectError(answer) if answer is REFUSED else httpx.ReadError(answer)
        status, content = answer
        kind = "text/html" if content is PAGE else "text/plain" if isinstance(content, str) else None
        text = content if kind else json.dumps(content)
        return httpx.Response(
            status, headers=headers | {"content-type": kind or "application/json"}, content=text.encode()
        )

    async def _write(self, run, method, path, content, fault, delay, crash):
        when, instead = WRITE_FAULTS.get(fault, ("now", None))
        self.watcher.writing(run, f"{method} {path}")
        documents = [] if path == ["acknowledge"] else content if isinstance(content, list) else [content]
        writes = [Write(run, method, path[0], one, len(self.versions[one["ref"]])) for one in documents]
        for write in writes:
            self.watcher.sent(write)
        answers = []

        def carry_out():
            answers.append(self._store(writes, path) if writes else self._acknowledge(content["id"]))

        if when != "never":
            after = self.dice.uniform(delay, SETTLE - 0.01) if when == "late" else delay
            heapq.heappush(self.on_the_way, (self.clock.now + after, next(self._numbers), carry_out))
        if fault == "crash on the wire":
            crash()
        await asyncio.sleep(delay + 1e-6)
        self.catch_up()
        hides_a_refusal = fault == "no key in the answer" and answers[0][0] != 200
        return answers[0] if hides_a_refusal else instead or answers[0]

    def _source(self, endpoint, keys=None, key=None):
        if endpoint == "queue":
            self.delivered.update(message["changed"] for message in self.queue)
            return 200, list(self.queue)
        if key is None:
            return 200, [record for record in map(self.record, keys) if record]
        return (200, self.record(key)) if self.record(key) else (404, {"message": "no such record"})

    def _page(self, run, records, offset, limit):
        if self._paging_faults.get(run) not in self.faults:
            self._paging_faults[run] = self.fault(PAGING_FAULTS, 0.5)
        if self._paging_faults[run] == SHORT_LIST:
            records = records[:-1]
        elif self._paging_faults[run] == UNSTABLE_LIST:
            self.dice.shuffle(records)
        return records[int(offset) :][: int(limit)]

    def _acknowledge(self, number):
        self.acknowledged.add(number)
        self.queue = [message for message in self.queue if message["changed"] != number]
        return 200, {}

    def _target(self, collection, key=None):
        rows = list(self.target[collection].values())
        if key is None:
            return 200, rows
        return next(((200, row) for row in rows if row["id"] == key), (404, {"message": "no such record"}))

    def _store(self, writes, path):
        stored = []
        for write in writes:
            rows = self.target[write.collection]
            creates = write.method == "POST" and len(path) == 1
            key = (
                f"{path[0]}-{next(self._numbers)}" if creates else write.ref if path[1] == "bulk" else path[1]
            )
            if key != write.ref and key in self._deleted_ids:
                return 404, {"message": "no such record"}  # somebody has deleted it
            self.log(f"the target stores {write.collection}/{key} {write.document}")
            self.watcher.storing(write, key, creates)
            rows[write.ref] = write.document | {"id": key}
            stored.append(rows[write.ref])
        return 200, stored if path[-1] == "bulk" else stored[0]
