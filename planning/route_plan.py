"""A route, compiled. Validation, runs and the test panel all start from here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

from waybill.config.connections import Connection
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.settings import Separators, Settings
from waybill.config.structure import Structure
from waybill.connectors.kinds import kind_of
from waybill.mapping import Scope, compile_conditions
from waybill.mapping.shapes import sampled
from waybill.planning.event_plan import compile_events
from waybill.planning.field_uses import Consumer, with_uses
from waybill.planning.read_back import ReadBackPlan
from waybill.planning.samples import read_sample, structure_of
from waybill.planning.source_plan import SourcePlan
from waybill.planning.step_paths import check_paths
from waybill.planning.step_plan import Role, StepPlan, checked_rows
from waybill.planning.structures import known_structure
from waybill.planning.user_functions import import_function

FindKey = Callable[[Literal["target_key", "source_key"], str, str], str | None]
Structures = Mapping[str, Structure | None]  # by connection


class RoutePlan:
    """Mistakes become findings at `place`; a plan with errors among them must not be run."""

    def __init__(
        self,
        project: Project,
        route: Route,
        place: Place,
        structures: Structures,
        find_key: FindKey | None = None,
        passed: frozenset[str] = frozenset(),  # the routes that a record was dispatched to on its way here
    ) -> None:
        connections = project.settings.connections
        self.erp = erp_of(project, route)
        self.imports = kind_of(connections.get(route.target or "")).is_erp
        self.primary_step = primary_step(route, project)
        erp_structure = structures.get(self.erp or "")
        origins = {"OriginalPayload": route.source.connection, "Steps": route.target}
        origins |= dict.fromkeys(["Enrichments", "SubObjects"], self.erp)
        self.samples = read_sample(project, route.source.sample, place.at("source", "sample"))
        payloads = [message["OriginalPayload"] for message in self.samples]
        scope = Scope(
            settings=_with_separators(project.settings, erp_structure),
            tables=project.tables,
            structure=structures.get(route.source.connection),
            routes=set(project.route_files),
            find_key=find_key,
            import_function=partial(import_function, project.folder),
            sample=sampled(payloads, "field", route.source.sample) if payloads else None,
            false_utc=frozenset(
                root for root, name in origins.items() if kind_of(connections.get(name or "")).false_utc
            ),
        )
        self.route = route
        self.source = SourcePlan(
            route,
            connections.get(route.source.connection),
            kind_of(connections.get(self.erp or "")),
            erp_structure,
            scope,
            place,
        )
        self.events = compile_events(route, self.source, place)
        target = route.target or ""
        self.steps = _steps(
            route,
            self.primary_step,
            connections.get(target),
            structures.get(target),
            self.source.scope,
            place.at("steps"),
        )
        types = [step.target.record_type for step in self.steps]
        self._consumers: list[Consumer] = [Consumer(route, types, structures.get(target))]
        self.target_kind = kind_of(connections.get(target))
        self.makes_documents = any(
            plan.role.primary and self.target_kind.is_document(step)
            for step, plan in zip(route.steps, self.steps, strict=True)
        )
        if self.makes_documents and self.source.record_type:  # for the report of a reconcile
            kind, fields = kind_of(self.source.connection), self.source.record_type.fields
            scope.reads.fields |= fields.keys() & {*kind.document_dates, *kind.total_fields}
        self.read_backs = {
            step.id: ReadBackPlan(step, plan, self.target_kind, place.at("steps", index, "read_back"))
            for index, (step, plan) in enumerate(zip(route.steps, self.steps, strict=True))
            if not plan.reads
        }
        _check_against_samples(project, route, self.steps, place.at("steps"))
        at = place.at("dispatch", "rules")
        self.rules = [
            (rule.to, compile_conditions(rule.when, self.source.scope, at.at(index, "if")))
            for index, rule in enumerate(route.dispatch.rules if route.dispatch else ())
        ]
        if route.additional_data and not self.erp and all(name in connections for name in route.connections):
            place.at("additional_data").error("additional data needs the ERP as the source or the target")
        scope.reads.whole_payload |= bool(self.rules)  # the other routes may read any field
        for name in {name for name, _ in self.rules if name in project.route_files} - passed:
            if fed := project.route(name, [])[0]:  # a source sends nested records only when asked for them
                known = structures
                if self.source.listing and fed.target and fed.target not in structures:  # which types a cell
                    known = {**structures, fed.target: known_structure(project, fed.target)}
                plan = RoutePlan(project, fed, Place(""), known, passed=passed | {name})
                scope.reads.trails |= plan.source.scope.reads.trails
                self._consumers += plan._consumers
        if listing := self.source.listing:
            self.source.listing = with_uses(listing, self._consumers, scope.settings)
        if route.source.on_exit == "deactivate" and route.steps and not scope.reads.event_type:
            place.at("source", "on_exit").warn(
                "no step reads EventType, so the target cannot tell a Delete from a change",
                "map it, as in a `cases` row for the field that marks a record inactive",
            )


def erp_of(project: Project, route: Route) -> str | None:
    """Where additional data comes from: the ERP, whichever side it is on."""
    connections = project.settings.connections
    erps = (name for name in route.connections if kind_of(connections.get(name)).is_erp)
    return next(erps, None)


def primary_step(route: Route, project: Project) -> str:
    """The step of the main object: the marked one, else an ERP document, else the first that writes."""
    kind = kind_of(project.settings.connections.get(route.target or ""))
    steps = sorted(
        route.steps,
        key=lambda step: (not step.primary, step.mode != "write", not kind.is_document(step)),
    )
    return steps[0].id if steps else ""


def _check_against_samples(project: Project, route: Route, plans: list[StepPlan], place: Place) -> None:
    """The target fields, where no field structure names them."""
    for index, (step, plan) in enumerate(zip(route.steps, plans, strict=True)):
        samples = read_sample(project, step.sample, place.at(index, "sample"))
        if samples and not plan.target.record_type:
            documents = [sample["OriginalPayload"] for sample in samples]
            checked_rows(step.mappings, *structure_of(documents), place.at(index, "mappings"))


def _with_separators(settings: Settings, structure: Structure | None) -> Settings:
    if not (structure and structure.separators) or "separators" in settings.model_fields_set:
        return settings
    separators = dict(zip(("decimal", "thousands"), structure.separators, strict=True))
    return settings.model_copy(update={"separators": Separators.model_validate(separators)})


def _steps(
    route: Route,
    primary: str,
    connection: Connection | None,
    structure: Structure | None,
    scope: Scope,
    place: Place,
) -> list[StepPlan]:
    plans: list[StepPlan] = []
    # From the last one, so that each step knows what those after it read.
    for index, step in reversed(list(enumerate(route.steps))):
        earlier = {before.id: before.sample_response for before in route.steps[:index]}
        if step.id in earlier:
            place.at(index, "id").error(f'another step is called "{step.id}"', "give each its own id")
        if step.primary and step.id != primary:
            place.at(index, "primary").error("another step is the primary one", "mark only one")
        role = Role(
            primary=step.id == primary,
            last=index + 1 == len(route.steps),
            # Whichever response is read: one that was not stored cannot be had after a change of the route.
            response_needed=bool(scope.reads.below("Steps")),
            # The customer before an order is shared by many records; the order is not.
            own_record=step.primary or all(one.mode == "read" for one in route.steps[index + 1 :]),
        )
        own_scope = replace(scope, steps=earlier)
        plans.append(StepPlan(step, role, connection, structure, own_scope, place.at(index)))
        check_paths(step, plans[-1].target, place.at(index))
    return plans[::-1]
