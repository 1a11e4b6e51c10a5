"""What must always hold, judged by what the model target holds and by what Waybill tells people.

1. A record is created at most once for each step.
2. Once faults stop and a full run with its cleanup has ended, the target equals the mapped source,
   or the record has an open case.
3. A case closes only by a confirmed write, by a proven exit from the scope, or by a person.
4. A person's decision holds once it is accepted, and applies only to the attempt that they saw.
5. No Delete is sent for a record that is alive and in scope.
6. Every message that was acknowledged is sent, in a case, or dismissed by a person.
7. An older version of a record never overwrites a newer one.

Also: a run that reports success leaves the target right, a dry run writes nothing, and nothing
ends in an unexpected error.

What somebody else has edited in the target is no run's fault. A reconcile must find just what is
wrong, must send nothing unless it repairs, and once faults stop its repair must make rule 2 hold.
"""

import asyncio
import traceback
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations

from tests.simulation.model import tally
from tests.simulation.project import Route, buyer_of
from waybill.config.errors import WaybillError
from waybill.planning.request import RunRequest


@dataclass(eq=False)
class Run:
    name: str
    route: Route
    request: RunRequest
    versions: dict  # the place of each record's newest version when it began
    stirred: set = field(default_factory=set)  # records that others have touched in the target since
    just_written: set = field(default_factory=set)  # by runs still going on, whose cases are not seen yet
    misled: bool = False  # the source gave it an empty list
    overtaken: set = field(default_factory=set)  # records that an event has taken over from it

    def __str__(self):
        return self.name

    @property
    def forced(self):
        return self.request.force or (self.request.type == "targeted" and not self.request.retry)


def doubts_create(route, case):
    creates = any(step["id"] == case.step and "{{key}}" not in step["path"] for step in route.steps)
    updates = any(one.step == case.step and one.method == "PUT" for one in case.exchanges)
    return creates and not updates and any(word in case.reason for word in ("unknown", "doubt"))


def is_dispute(case):
    return case.reason.startswith("reconcile:") or "the target no longer has it" in case.reason


class Invariants:
    def __init__(self, world, routes):
        self.world, self.routes = world, {route.id: route for route in routes}
        self.violations = []
        self.cases = {}  # by route and key, as last seen
        self.announced = {}  # by key: the version of which an event was acknowledged
        self.edits = {}  # by key: how somebody has changed the target's record since our last write
        self._may_recreate = set()  # a person has said that it is not there
        self._runs, self._running = 0, []
        self._held_version = defaultdict(int)  # by key: the oldest that the target's document can stand for
        self._stored_values = set()
        self._owed = set()  # records whose forced write has not arrived
        # The rest is by route and key.
        self._unclosed = {}
        self._written_under = {}  # the case that was open when the target last stored it
        self._sent, self._stored = set(), set()
        self._transmitted = set()  # stored since its last Delete
        self._unknown_writes = set()  # only a lost state knew of them, and the route has not written since
        self._decided = set()  # a person has closed the case
        self._dismissed = {}  # the case
        self._left_alone = {}  # the version that was dismissed
        self._dismissed_messages = set()
        self._marked = set()  # routes between a restore and the manual's steps
        # With the state goes all that only it knew: which records were first sent since the backup, which
        # have come back since, and which messages were taken. Only the source can show them again.
        self._forgotten, self._forgotten_comebacks, self._forgotten_messages = set(), set(), set()
        self._forgotten_keys = set()  # created again since the backup, which has the key of the earlier one

    def require(self, condition, text):
        if not condition:
            self.world.log(f"VIOLATION {text}")
            self.violations.append(text)

    def held(self, route, key):
        return self.world.target[route.collection].get(key)

    def matches(self, route, record, document):
        expected = route.mapped(record)
        if route.collection == "orders":
            expected["customer"] = self.world.target["customers"].get(buyer_of(record["ref"]), {}).get("id")
        return document is not None and expected.items() <= document.items()

    def is_forgotten(self, route, key):
        """Only a lost state knew that it was created, and the step cannot look for it."""
        return (route.id, key) in self._forgotten and route.collection == "invoices"

    def arrived(self, message):
        return message["value"] in self._stored_values

    def superseded(self, message):
        return self.world.versions[message["ref"]].index(message) < self._held_version[message["ref"]]

    # Writes

    def writing(self, run, what):
        self.require(not (run and run.request.dry), f"a dry run writes: {run}, {what}")

    def edited(self, key, how):
        self.edits[key] = how
        for run in self._running:
            run.stirred.add(key)

    def sent(self, write):
        run, route = write.run, write.run.route
        self.require(run.request.type != "reconcile" or run.request.repair, f"{run} only reports, and writes")
        if write.collection != route.collection and write.ref not in route.keys:
            return  # a customer, whom records share
        key, versions = write.ref, self.world.versions[write.ref]
        self._sent.add((route.id, key))
        if write.document.get("active") is False:
            self.require(route.deactivates, f"5: {run} sends a Delete for {key}")
            left = not all(map(route.covers, versions[run.versions[key] :]))
            self.require(left, f"5: {run} sends a Delete for {key}, which is in scope")
        # On a queue, one message is dismissed. After a lost state, an older one can be delivered behind it.
        if not route.is_queue or write.document.get("value") == versions[-1]["value"]:
            changed = self._left_alone.pop((route.id, key), None) != len(versions)
            self.require(changed, f"4: {run} sends {key}, which was dismissed and has not changed")
        self._dismissed.pop((route.id, key), None)
        # Not for orders, where it may only repeat a create that `find` has just confirmed.
        if run.forced and write.method == "PUT" and route.collection != "orders":
            self._owed.add(key)

    def storing(self, write, target_key, creates):
        route, key = write.run.route, write.ref
        held = self.world.target[write.collection].get(key)
        if creates:
            unknowable = self.is_forgotten(route, key) and route.id not in self._marked
            self.require(not held or unknowable, f"1: {write.collection} {key} is created a second time")
            if self.edits.get(key) == "deleted" and write.collection == "invoices":  # which has no `find`
                self.require(unknowable or key in self._may_recreate, f"1: {key} is created again unasked")
        elif target_key != key:
            self.require(held and held["id"] == target_key, f"1: {key} is written over {target_key}")
        if write.collection != route.collection:
            return
        self._stored.add((route.id, key))
        self._written_under[route.id, key] = self._unclosed.get((route.id, key))
        self._may_recreate.discard(key)
        was_edited = self.edits.pop(key, None)
        for run in self._running:
            run.stirred.add(key)
        self._unknown_writes.discard((route.id, key))
        self._forgotten_keys.discard((route.id, key))
        self._owed.discard(key)
        self._stored_values.add(write.document.get("value"))
        versions, oldest = self.world.versions[key], self._held_version[key]
        places = range(oldest, write.versions)
        if write.document.get("active") is False:
            self._transmitted.discard((route.id, key))
            fitting = [place for place in places if not route.covers(versions[place])]
            owner = (
                held and held["active"] and not was_edited and held["group"] != route.group and held["group"]
            )
            in_use = all(one and one["group"] == owner for one in versions[oldest:])
            in_use &= not any((other, key) in self._unknown_writes for other in self.routes)
            self.require(not in_use, f"5: {write.run} deactivates {key}, which another route has sent")
        else:
            self._transmitted.add((route.id, key))
            fitting = [
                place
                for place in places
                if route.covers(versions[place]) and self.matches(route, versions[place], write.document)
            ]
        if write.document.get("value") not in self._forgotten_messages:
            self.require(fitting, f"7: {write.run} writes {write.document} over the newer {held}")
        self._held_version[key] = min(fitting, default=oldest)

    # Runs

    def run_begins(self, route_id, request):
        route = self.routes[route_id]
        self._runs += 1
        tally["work", "runs"] += 1
        versions = {key: len(self.world.versions[key]) - 1 for key in route.keys}
        run = Run(f"{route_id}#{self._runs}", route, request, versions)
        self.world.log(f"{run} begins: { {name: one for name, one in vars(request).items() if one} }")
        run.just_written = {key for other in self._running for key in other.stirred}
        self._running.append(run)
        self._let_force_override_dismissals()
        for scan, event in permutations(self._running, 2):
            if scan.route is event.route and scan.request.exclusive and event.request.type == "event":
                scan.overtaken.update(event.request.keys)
        return run

    def process_ended(self):
        self._running.clear()

    def run_raised(self, run, error):
        self._running.remove(run)
        self.world.log(f"{run} raises {error!r}")
        self.raised(run, error)

    def raised(self, where, error):
        expected = isinstance(error, WaybillError | asyncio.CancelledError)
        self.require(expected, f"unexpected error in {where}: {''.join(traceback.format_exception(error))}")

    def run_ended(self, run, report):
        self.world.catch_up()  # first: a late write that is due has landed while the run still went on
        self._running.remove(run)
        for part in report.parts:
            problems = [(job.key, job.status, job.reason) for job in part.problems]
            self.world.log(f"{run} {part.type} ends: {part.own_status} {part.reason or ''} {problems or ''}")
            for reason in [part.reason, *(job.reason for job in part.problems)]:
                self.require("unexpected error" not in (reason or ""), f"{run} reports: {reason}")
        route, request = run.route, run.request
        if request.type == "reconcile":
            self._judge_findings(run, report.reconciliation)
            return
        if report.status not in ("succeeded", "skipped") or request.dry or run.misled or route.is_queue:
            return
        tally["work", "successful runs judged"] += 1
        for key in request.keys or route.keys:
            if len(self.world.versions[key]) - 1 > run.versions[key] or key in run.overtaken:
                continue  # it has changed since the run began, or is that event's to deliver
            if route.covers(self.world.record(key)):
                is_its_own = request.type != "cleanup" and not request.jobs
            else:  # of two routes that have sent it, the Delete is left to the last one that cleans up
                is_its_own = request.cleanup and not self._other_senders(route, key)
                case = self.cases.get((route.id, key))
                is_its_own &= not (case and doubts_create(route, case))  # that waits for a person
            self.require(
                not is_its_own
                or self._is_right(route, key)
                or self._excused(route, key)
                or key in self.edits,
                f"{run} reports success, but {self._difference(route, key)}",
            )

    def _judge_findings(self, run, result):
        route = run.route
        if not result.has_ended or run.misled:
            return
        tally["work", "reconciles judged"] += 1
        for key in route.keys:
            if len(self.world.versions[key]) - 1 > run.versions[key] or key in run.stirred:
                continue
            own = [one for one in result.findings if one.key == key and one.result != "repaired"]
            record, held = self.world.record(key), self.held(route, key)
            for one in own:
                tally["finding", one.kind] += 1
            if route.is_queue:  # its newest message may not have been taken yet
                is_wrong, is_known = key in self.edits and self._has_taken_all(route, key), True
            else:
                is_wrong = not self._is_right(route, key)
                # Outside the scope, only the state can tell that a record was this route's.
                is_known = route.covers(record) or not (
                    self._excused(route, key) or self._other_senders(route, key)
                )
                may_be_in_doubt = self._is_in_doubt(route, key) or key in run.just_written
                is_known &= route.covers(record) or not may_be_in_doubt
            self.require(
                own or not (is_wrong and is_known), f"{run} misses that {self._difference(route, key)}"
            )
            for one in own if not (is_wrong or route.is_queue) else ():
                is_fair = one.kind == "orphaned" and held and not route.covers(record)
                is_fair = is_fair or (one.kind == "missing" and held and held["id"] != one.target_key)
                self.require(
                    is_fair or one.kind in ("unrecorded", "not_checked") or self._is_unknown(route, one),
                    f"{run} finds {one}, but {self._difference(route, key)}",
                )

    def _is_in_doubt(self, route, key):
        return bool(case := self._unclosed.get((route.id, key))) and doubts_create(route, case)

    def _is_unknown(self, route, finding):
        """Without its key, a record of a step that has no `find` cannot be looked for."""
        return finding.kind == "never_sent" and route.collection == "invoices"

    def _has_taken_all(self, route, key):
        last = self.world.record(key)
        forgotten = any(one["value"] in self._forgotten_messages for one in self.world.versions[key][1:])
        return self.arrived(last) and not forgotten and not self.matches(route, last, self.held(route, key))

    # Cases and decisions

    def see_cases(self, cases, in_backlog):
        """A case whose retry was blocked or cancelled is listed as backlog. It has not closed."""
        unclosed = {}
        for name, case in self._unclosed.items():
            route = self.routes[case.route]
            if name in cases or name in self._decided:
                continue
            if in_backlog(*name):
                unclosed[name] = case
                continue
            self.require(
                self._may_close(route, case.key, case),
                f"3: the case {case.reason!r} has closed, but {self._difference(route, case.key)}",
            )
        self._decided &= {name for name, case in cases.items() if case == self.cases.get(name)}
        self.cases, self._unclosed = cases, unclosed | cases

    def discarding(self, route):
        """A person ends the blocked Deletes, and with them the cases that they had."""
        self._decided |= {name for name in self._unclosed.keys() - self.cases if name[0] == route.id}

    def deciding(self, case, how):
        """Told beforehand: a call that fails may have taken effect all the same."""
        if how == "not_there":
            self._may_recreate.add(case.key)
        if how == "dismiss":
            self._decided.add((case.route, case.key))
            self._dismissed[case.route, case.key] = case
            if "could not be read" in case.reason:  # an event may have ended in this case
                self.announced.pop(case.key, None)
            if self.routes[case.route].is_queue:
                self._dismissed_messages.add(case.source["value"])
        elif how != "retry":  # which takes a dismissal back
            self._left_alone.pop((case.route, case.key), None)

    def dismissed(self, case):
        record, route = self.world.record(case.key), self.routes[case.route]
        if record and record == case.source and route.covers(record) != (case.event_type == "Delete"):
            self._left_alone[case.route, case.key] = len(self.world.versions[case.key])
            self._let_force_override_dismissals()

    def _let_force_override_dismissals(self):
        for run in self._running:
            creates = any("{{key}}" not in step["path"] for step in run.route.steps)
            overrides = run.forced and (run.request.type == "targeted" or not creates)
            for key in (run.request.keys or run.route.keys) if overrides else ():
                self._left_alone.pop((run.route.id, key), None)

    def _may_close(self, route, key, case):
        if key in self.edits and (not is_dispute(case) or self._written_under.get((route.id, key)) == case):
            return True  # perhaps just after the write that has closed it
        if route.is_queue:
            return self.arrived(case.source)
        versions = self.world.versions[key]
        since = versions.index(case.source) if case.source and case.source in versions else 1
        if case.event_type == "Delete":
            held = self.held(route, key)
            back = any(map(route.covers, versions[since + 1 :]))
            is_active = held and held["active"] and (route.id, key) not in self._forgotten_keys
            return back or not is_active or self._other_senders(route, key)
        return any(
            not route.covers(one) or self.matches(route, one, self.held(route, key))
            for one in versions[since:]
        )

    # Backups

    def remembered(self):
        """What a backup that is made now knows. What the target lacks, it may already hold for never sent."""
        held = {(route_id, key) for route_id, key in self._stored if self.held(self.routes[route_id], key)}
        sent, transmitted = held - self._forgotten, self._transmitted - self._forgotten_comebacks
        return sent, transmitted, set(self.world.acknowledged), dict(self._dismissed), self._target_keys()

    def _target_keys(self):
        held = {
            (route.id, key): self.held(route, key) for route in self.routes.values() for key in route.keys
        }
        return {name: one["id"] for name, one in held.items() if one and one["id"] != one["ref"]}

    def restored(self, remembered, *, lost):
        sent, transmitted, messages, dismissed, keys = remembered
        self.cases, self._unclosed, self._left_alone, self._owed = {}, {}, {}, set()
        self._dismissed = self._dismissed | dismissed if lost else dismissed | self._dismissed
        self._marked = set(self.routes)
        if lost:
            self._forgotten, self._forgotten_comebacks = self._stored - sent, self._transmitted - transmitted
            self._unknown_writes |= self._forgotten | self._forgotten_comebacks
            self._forgotten_keys = {name for name, _ in self._target_keys().items() - keys.items()} & sent
            self._forgotten_messages |= self.world.delivered - messages
            self.announced = {}

    def shown_again(self, route):
        shown = {(route.id, key) for key in route.keys if route.covers(self.world.record(key))}
        self._marked.discard(route.id)
        self._forgotten -= shown
        self._forgotten_comebacks -= shown

    # Once faults have stopped

    def check_events(self):
        for route in self.routes.values():
            for key, version in self.announced.items():
                if len(self.world.versions[key]) == version and route.covers(self.world.record(key)):
                    self.require(
                        key not in route.keys
                        or (route.id, key) in self._unclosed
                        or self._is_settled(route, key),
                        f"6: an event was acknowledged, but {self._difference(route, key)}",
                    )

    def check_target(self):
        for route in self.routes.values():
            for key in route.keys:
                if route.is_queue:
                    self._check_messages(route, key)
                    continue
                self.require(self._is_settled(route, key), f"2: {self._difference(route, key)}")
                if route.reviews_exits and self.held(route, key) and not route.covers(self.world.record(key)):
                    forgotten = self._forgotten | self._forgotten_keys
                    is_told = (route.id, key) in {*self.cases, *self._dismissed, *forgotten}
                    self.require(is_told, f"2: no case says that {self._difference(route, key)}")
                if key in self._owed and route.covers(self.world.record(key)):
                    has_case = (route.id, key) in self.cases or self._excused(route, key)
                    self.require(has_case, f"2: the forced write of {key} never arrived")

    def check_repairs(self):
        edits, self.edits = self.edits, {}
        for route in self.routes.values():
            for key in edits.keys() & route.keys:
                if route.is_queue:
                    has_case = (route.id, key) in self.cases or (route.id, key) in self._dismissed
                    is_settled = has_case or not self._has_taken_all(route, key)
                else:
                    is_settled = self._is_settled(route, key)
                self.require(is_settled, f"2: after a repair, {self._difference(route, key)}")
        self.edits = edits

    def _check_messages(self, route, key):
        case = self.cases.get((route.id, key))
        for message in self.world.versions[key][1:]:
            number = message["value"]
            waits = case and case.source["value"] <= number
            excused = number in self._dismissed_messages or number in self._forgotten_messages
            self.require(self.arrived(message) or waits or excused, f"6: the message {message} is lost")

    def _is_settled(self, route, key):
        if self._is_right(route, key) or key in self.edits:
            return True
        # Outside every filter, the record is the concern of each route that has sent it.
        concerned = [
            route,
            *([] if route.covers(self.world.record(key)) else self._other_senders(route, key)),
        ]
        return any((one.id, key) in self.cases or self._excused(one, key) for one in concerned)

    def _is_right(self, route, key):
        record, held = self.world.record(key), self.held(route, key)
        if route.covers(record):
            return self.matches(route, record, held)
        taken_over = any(other.covers(record) for other in self.routes.values())
        return taken_over or not (route.deactivates and held and held["active"])

    def _excused(self, route, key):
        record, case = self.world.record(key), self._dismissed.get((route.id, key))
        if not route.covers(record):
            given_up = case and (case.event_type == "Delete" or doubts_create(route, case))
            forgotten = self._forgotten | self._forgotten_comebacks | self._forgotten_keys
            return given_up or (route.id, key) in forgotten
        return bool(case) and (not case.source or route.mapped(case.source) == route.mapped(record))

    def _other_senders(self, route, key):
        return [
            other for other in self.routes.values() if other is not route and (other.id, key) in self._sent
        ]

    def _difference(self, route, key):
        return f"{route.id} {key} is {self.world.record(key)}, and the target has {self.held(route, key)}"
