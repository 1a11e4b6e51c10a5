"""Makes the draft the active snapshot, unless that would cut a route off from what it remembers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from waybill.config.errors import ConfigError, each_alone
from waybill.config.findings import Finding, suggestion
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.engine.active import checked_route
from waybill.engine.binding import binding_conflict, binding_of
from waybill.engine.engine import Engine
from waybill.operations.access import operation
from waybill.operations.alerts import channel_warnings
from waybill.operations.changed_steps import (
    backfill_question,
    make_due,
    new_creating_steps,
    waive,
    with_other_headers,
)
from waybill.planning.route_plan import primary_step
from waybill.planning.validation import Validation
from waybill.state.store import Move, Store


@dataclass(frozen=True)
class StateDecisions:
    keep: tuple[str, ...] = ()
    reset: tuple[str, ...] = ()
    move: dict[str, str] = field(default_factory=dict)  # old id -> new id, each ROUTE or ROUTE/STEP
    backfill: dict[str, bool] = field(
        default_factory=dict
    )  # by ROUTE/STEP: whether it applies to earlier records


@dataclass(frozen=True)
class Activation:
    snapshot: int
    changed: bool
    warnings: list[Finding]


@operation("configuration", "full")
def activate(engine: Engine, decisions: StateDecisions) -> Activation:
    return make_active(engine, Project.read(engine.root), decisions)


def make_active(
    engine: Engine, draft: Project, decisions: StateDecisions, number: int | None = None
) -> Activation:
    """With a `number`, the project is that earlier snapshot."""
    validation = Validation(draft)
    validation.raise_errors()
    store = engine.store
    active = engine.active.snapshot if store.active_snapshot_id() else None
    before = engine.active.project.route_files if active else {}
    secrets = Secrets(draft.root)
    bindings = {
        route_id: binding_of(draft, plan.route, plan, secrets) for route_id, plan in validation.plans.items()
    }
    route_moves = {old: new for old, new in decisions.move.items() if "/" not in old}
    step_moves = [
        (*old.split("/", 1), new.rpartition("/")[2]) for old, new in decisions.move.items() if "/" in old
    ]
    file_of = {route_id: route_id for route_id in bindings} | {new: old for old, new in route_moves.items()}
    _check_names(store, decisions, route_moves, set(bindings), set(before))

    emptied = set(decisions.reset) - set(route_moves.values())  # the others only make room for a state
    decided = {*decisions.keep, *emptied}
    problems = [
        _orphan_message(route_id)
        for route_id in before
        if route_id not in {*bindings, *decided, *route_moves}
        and store.route(route_id, create=False).holds_anything()
    ]
    waived, outdated = [], {}
    # A damaged route must not hold up changes to the others. Its next run checks the binding.
    untouched = [name for name in bindings.keys() - decided if before.get(name) == draft.route_files[name]]
    _, damaged = each_alone(untouched, partial(store.route, create=False))
    for route_id, binding in bindings.items():
        if route_id in damaged or route_id in emptied:
            continue  # its state may be unreadable, and nothing of it is kept or changed
        state = store.route(file_of[route_id], create=False)
        plan = validation.plans[route_id]
        steps = [step.id for step in plan.steps]
        renamed = {old: new for route, old, new in step_moves if route == route_id}
        problems += _step_problems(route_id, state.transmitted_steps(), steps, renamed, route_id in decided)
        if route_id not in decided and (conflict := binding_conflict(route_id, state, binding, renamed)):
            problems.append(conflict)
        file = file_of[route_id]
        earlier = checked_route(engine.active.project, file) if file in before else None
        known = [*state.transmitted_steps(), *renamed.values()]
        added = {f"{route_id}/{step_id}": step_id for step_id in new_creating_steps(plan, earlier, known)}
        problems += [backfill_question(name) for name in added if name not in decisions.backfill]
        waived += [(route_id, added[name]) for name in added if not decisions.backfill.get(name, True)]
        due = with_other_headers(plan, draft, earlier, engine.active.project, renamed) if earlier else None
        if due is not None:
            outdated[file] = due
    if problems:
        raise ConfigError("\n".join([*problems, "Nothing was changed."]))

    # Any run counts: it may dispatch to the route, or look up its keys, under the old name.
    if (decisions.reset or decisions.move or waived or outdated) and (busy := engine.live.running()):
        raise ConfigError(f'"{busy[0].route}" is running, so no state can be changed; wait for its end')
    _note_routes(store, set(bindings))
    for route_id, step_id in waived:
        file = file_of[route_id]
        route = (
            checked_route(engine.active.project, file) if file in before else validation.plans[route_id].route
        )
        project = engine.active.project if file in before else validation.project
        waive(store.route(file), primary_step(route, project), step_id)
    for file, step_ids in outdated.items():
        make_due(store.route(file, create=False), step_ids)
    moves = [Move(route_id) for route_id in (*decisions.reset, *route_moves.values())]
    moves += [Move(old, None, new) for old, new in route_moves.items()] + [Move(*move) for move in step_moves]
    content = draft.content()
    changed = not active or (number != active.id if number else content != active.content)
    store.activate((number or content) if changed else None, moves)
    for route_id in bindings.keys() & decisions.keep:
        store.route(route_id).bind(bindings[route_id])
    return Activation(
        engine.active.snapshot.id, changed, validation.findings + channel_warnings(engine, draft)
    )


def _note_routes(store: Store, drafted: set[str]) -> None:
    for route_id in store.switches.automated() - drafted:  # a later route of that name starts paused
        store.switches.automate(route_id, False)
    store.moved_away -= drafted


def _check_names(
    store: Store,
    decisions: StateDecisions,
    route_moves: Mapping[str, str],
    drafted: set[str],
    active: set[str],
) -> None:
    if both := set(decisions.keep) & set(decisions.reset):
        raise ConfigError(f'the state of "{both.pop()}" cannot be both kept and reset')
    for name in (*decisions.keep, *decisions.reset):
        if name not in drafted | active:
            raise ConfigError(f'no route "{name}"; {suggestion(name, drafted | active)}')
    for name in [*route_moves.values(), *(old.partition("/")[0] for old in decisions.move if "/" in old)]:
        if name not in drafted:
            raise ConfigError(f'no route "{name}" in the draft; {suggestion(name, drafted)}')
    for old, new in route_moves.items():
        if old in drafted or old in decisions.reset or not store.has_state(old):
            raise ConfigError(f'"{old}" is not a route that has state and is gone from the draft')
        taken = new not in decisions.reset and store.route(new, create=False).holds_anything()
        if taken or list(route_moves.values()).count(new) > 1:
            raise ConfigError(f'"{new}" has state of its own, so that of "{old}" cannot move there')


def _orphan_message(route_id: str) -> str:
    return (
        f'The route "{route_id}" remembers what it sent, but it is gone from the draft.\n'
        f"  It was renamed:           waybill activate --move-state {route_id} NEW_ID\n"
        f"  It may come back:         waybill activate --keep-state {route_id}\n"
        f"  Its state is not needed:  waybill activate --reset-state {route_id}"
    )


def _step_problems(
    route_id: str, remembered: Sequence[str], steps: Sequence[str], moves: Mapping[str, str], decided: bool
) -> Iterator[str]:
    """A renamed step would create every record again. One that is only removed does no harm."""
    for old, new in moves.items():
        if old not in remembered or old in steps or new not in steps or new in remembered:
            yield f'"{route_id}/{old}" cannot move to "{new}": name a step that is gone, then a new one.'
    gone = [step for step in remembered if step not in steps and step not in moves]
    fresh = [step for step in steps if step not in remembered and step not in moves.values()]
    if gone and fresh and not decided:
        yield (
            f'The route "{route_id}" remembers what its step "{gone[0]}" sent, but now has "{fresh[0]}".\n'
            f"  It was renamed:      waybill activate --move-state {route_id}/{gone[0]} {fresh[0]}\n"
            f"  It is another step:  waybill activate --keep-state {route_id}"
        )


@operation("configuration", "read")
def active_content(engine: Engine) -> str | None:
    return engine.active.snapshot.content if engine.store.active_snapshot_id() else None
