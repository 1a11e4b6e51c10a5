"""`restore`, which needs the state to itself. It takes over what the replaced state can still tell."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from waybill.config import json_codec
from waybill.config.environments import environment_name
from waybill.config.errors import ConfigError
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.delivery.apply import Restored
from waybill.delivery.states import Transmission
from waybill.engine.active import Active
from waybill.engine.binding import binding_conflict, binding_of
from waybill.engine.engine import Engine
from waybill.operations.access import Access, lock_patience, operation
from waybill.state import backup as archives
from waybill.state.changes import Changes, Commit
from waybill.state.files import stored_routes
from waybill.state.folder import create_state_folder, locked
from waybill.state.route_state import RouteState
from waybill.state.rows import JOB_STATUSES, RestoreMark
from waybill.state.store import Store

_REFERENCES = ("confirmed_job", "confirmed", "attempted", "response")


@dataclass(frozen=True)
class RestoreReport:
    backup_at: datetime
    snapshot: int
    routes: list[str]  # paused and marked
    set_aside: str | None


def restore(access: Access, path: Path, *, force: bool) -> RestoreReport:
    with held_alone(access, "restore") as folder, archives.unpacked(path, folder) as (new, created_at):
        # A route that came after the backup has no state in it, and would create everything again.
        later_routes = {*Project.read(access.root).route_files, *stored_routes(folder)}
        with archives.examined(new, f"{path} cannot be restored") as store:
            active = Engine(access.root, store).active
            _refuse_from_another_environment(active, path)
            routes = sorted({*active.project.route_files, *stored_routes(new), *later_routes})
            for route_id in routes:
                pause(store, route_id, f"the state was restored from the backup of {in_utc(created_at)}")
        if archives.has_state(folder) and not force:
            _refuse_over_newer_state(access, created_at)
        with archives.examined(new, f"{path} cannot be restored") as store:
            if archives.has_state(folder):
                with suppress(ConfigError), archives.examined(folder, "") as old:
                    _take_over(Engine(access.root, old).store, store, routes, created_at)
            for route_id in routes:
                distrust(store.route(route_id), created_at)
            store.accept()
        aside = archives.replace_state(folder, new)
    return RestoreReport(
        datetime.fromtimestamp(created_at, UTC), active.snapshot.id, routes, str(aside) if aside else None
    )


def _refuse_from_another_environment(backup: Active, path: Path) -> None:
    """Unless it has sent to the very systems of this one, as after an environment got a new name."""
    project, content = backup.project, json_codec.decode(backup.snapshot.content)
    made_in, kind = content.get("environment"), content["settings"].get("environment")
    if made_in == environment_name(project.root):
        return
    states = {name: backup.store.route(name, create=False) for name in project.route_files}
    used = {name: state for name, state in states.items() if state.transmitted_steps()}
    bindings = {name: binding_of(project, backup.route(name), None, Secrets(project.root)) for name in used}
    # A relative folder is another one in each environment, so only their kinds can show that it has moved.
    is_same_kind = kind is not None and kind == Project.read(project.root).settings.environment
    targets = [bindings[name].get("target", "") for name in used if backup.route(name).target]
    is_elsewhere = not is_same_kind and any("://" not in one and not Path(one).anchor for one in targets)
    if (
        not used
        or is_elsewhere
        or any(
            not {"source", "target"} <= bindings[name].keys() or binding_conflict(name, state, bindings[name])
            for name, state in used.items()
        )
    ):
        whose = f'the environment "{made_in}"' if made_in else "the project's own folder"
        raise ConfigError(f"{path} is a backup of {whose}, so it belongs there. Nothing was changed.")


@operation("execution", "full")
def lift_restore_mark(engine: Engine, route_id: str) -> None:
    """Cases that the mark has opened stay open."""
    engine.active.route(route_id)
    state, routes, names = engine.store.route(route_id, create=False), engine.active.routes(), [route_id]
    if not state.restore_mark():
        raise ConfigError(f'"{route_id}" is not marked as restored')
    for name in names:  # the route, and all whose messages can reach it
        names += [other for other in routes if other not in names and name in routes[other].supplied_routes]
        if engine.store.route(name, create=False).inbox.count():
            raise ConfigError(
                f'"{name}" has messages waiting, which may have gone out before; first: waybill run {name}'
            )
    state.set_restore_mark(None)


@contextmanager
def held_alone(access: Access, command: str) -> Iterator[Path]:
    """The state's folder, with none of its files open."""
    access.require_no_service(command)
    folder = create_state_folder(access.root)
    with locked(folder, f"waybill {command}", lock_patience(), access.notice):
        yield folder


def pause(store: Store, route_id: str, reason: str) -> None:
    store.switches.automate(route_id, False, reason)
    # So that a run takes them up under the mark, while events still wait for `resume`.
    inbox = store.route(route_id).inbox
    for bodies in store.events.messages(route_id):
        inbox.receive(bodies)


def mark(state: RouteState, created_at: float) -> None:
    state.set_restore_mark(RestoreMark(created_at, state.next_run_id(), state.inbox.last_number()))


def distrust(state: RouteState, created_at: float) -> None:
    mark(state, created_at)
    for keys in state.record_keys():
        changes = Changes()
        for row in state.recall(keys)[0]:
            changes.apply(row, Restored(None))
        state.commit(Commit(changes))


def _refuse_over_newer_state(access: Access, created_at: float) -> None:
    anyway = "to set it aside and restore anyway, add --force"
    with archives.examined(
        create_state_folder(access.root), f"the present state cannot be read ({anyway})", checked=True
    ) as store:
        last_activity = store.last_activity()
    if last_activity > created_at:
        raise ConfigError(
            f"the present state, of {in_utc(last_activity)}, is newer than the backup of "
            f"{in_utc(created_at)}; {anyway}"
        )


def _take_over(old: Store, new: Store, routes: list[str], since: float) -> None:
    """Messages, which no source would deliver again; what was sent; and what people have shut since."""
    if old.snapshot_count() and old.snapshot(1) == new.snapshot(1):  # and not a fresh start
        new.tokens.keep_only(old.tokens.digests())
        for name, hold in old.switches.holds().items():
            new.switches.hold(name, hold)
    for route_id in routes:
        state = new.route(route_id)
        with archives.as_far_as_readable():
            inbox = old.route(route_id, create=False).inbox
            for bodies in inbox.batches():
                state.inbox.receive(bodies)
            if _take_over_records(old, new, route_id, since):
                state.inbox.take_as_finished(inbox.finished_ids())
        with archives.as_far_as_readable():
            for bodies in old.events.messages(route_id):
                state.inbox.receive(bodies)


def _take_over_records(old: Store, new: Store, route_id: str, since: float) -> bool:
    """False where the old state is about other data, or knows less than the backup."""
    theirs, ours = old.route(route_id, create=False), new.route(route_id)
    their_runs, our_runs = old.history(route_id).run_starts(), new.history(route_id).run_starts()
    if (
        not their_runs
        or binding_conflict(route_id, ours, theirs.binding())
        or their_runs[-1] in our_runs[:-1]
    ):
        return False
    continues = not our_runs or our_runs[-1] in their_runs  # otherwise it has started afresh
    ours.bind(theirs.binding())
    # Its ids may have been given out here too, so they are numbered anew.
    ids: defaultdict[int, int] = defaultdict(count(ours.last_id_taken_over() + 1).__next__)
    for keys in theirs.record_keys(also=[row.record_key for row in ours.unfinished()]):
        (rows, unfinished), (later_rows, later_unfinished) = ours.recall(keys), theirs.recall(keys)
        known, changes = {(row.record_key, row.step, row.element): row for row in rows}, Changes()
        changes.unfinished = {
            row.record_key: None for row in set(unfinished) - set(later_unfinished) if continues
        }
        decided = set(ours.reconciliations.field_decisions(keys))
        changes.decisions = [
            one for one in theirs.reconciliations.field_decisions(keys) if one not in decided
        ]
        origins, keys_given = old.rewinding(route_id).origins(keys, since)  # a rewind may follow
        changes.decisions += keys_given
        newer = [row.record_key for row in set(later_unfinished) - set(unfinished)]
        outcomes = old.history(route_id).cases(len(newer), newer, JOB_STATUSES)
        later_rows = list(set(later_rows) - set(rows))
        requests = origins + [getattr(row, name) for row in later_rows for name in _REFERENCES[1:]]
        exchanges = theirs.exchanges(requests + theirs.requests_of([one.job_id for one in outcomes])).values()
        jobs = [row.confirmed_job or 0 for row in later_rows] + [one.request.job_id for one in exchanges]
        changes.jobs = [
            replace(job, id=ids[job.id]) for job in theirs.jobs(jobs + [one.job_id for one in outcomes])
        ]
        for request, answer in exchanges:
            changes.requests.append(replace(request, id=ids[request.id], job_id=ids[request.job_id]))
            changes.answers += [replace(answer, request_id=ids[request.id])] if answer else []
        for outcome in outcomes:
            changes.leave_unfinished(replace(outcome, job_id=ids[outcome.job_id]))
        for later in later_rows:
            name = later.record_key, later.step, later.element
            numbers = {field: ids[number] for field in _REFERENCES if (number := getattr(later, field))}
            changes.apply(known.get(name) or Transmission(*name), Restored(replace(later, **numbers)))
        ours.commit(Commit(changes))
    return True


def in_utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"
