"""A route, compiled. Validation, runs and the test panel all start from here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.settings import Separators
from waybill.config.structure import Structure
from waybill.mapping import Scope
from waybill.tasks.planning.step_plan import StepPlan
from waybill.tasks.planning.user_functions import import_function
from waybill.tasks.source.plan import SourcePlan

FindKey = Callable[[Literal["target_key", "source_key"], str, str], str | None]


class RoutePlan:
    """Mistakes become findings at `place`; a plan with errors among them must not be run."""

    def __init__(
        self,
        project: Project,
        route: Route,
        place: Place,
        structure: Structure | None = None,
        find_key: FindKey | None = None,
    ) -> None:
        settings = project.settings
        if structure and structure.separators and "separators" not in settings.model_fields_set:
            separators = Separators.model_validate(
                dict(zip(("decimal", "thousands"), structure.separators, strict=True))
            )
            settings = settings.model_copy(update={"separators": separators})
        scope = Scope(
            settings=settings,
            tables=project.tables,
            structure=structure,
            routes=set(project.route_files),
            find_key=find_key,
            import_function=partial(import_function, project.root),
        )
        self.route = route
        self.source = SourcePlan(route, settings.connections.get(route.source.connection), scope, place)
        self.steps = _compile_steps(route, self.source.scope, place.at("steps"))
        if route.source.on_exit == "deactivate" and not scope.reads.event_type:
            place.at("source", "on_exit").warn(
                "no step reads EventType, so the target cannot tell a Delete from a change",
                "map it, as in a `cases` row for the field that marks a record inactive",
            )


def primary_step(route: Route) -> str:
    """The step that writes the route's main object: the marked one, else the first that writes."""
    return min(route.steps, key=lambda step: (not step.primary, step.mode != "write")).id


def _compile_steps(route: Route, scope: Scope, place: Place) -> list[StepPlan]:
    plans: list[StepPlan] = []
    for index, step in enumerate(route.steps):
        earlier = {before.id: before.sample_response for before in route.steps[:index]}
        if step.id in earlier:
            place.at(index, "id").error(f'another step is called "{step.id}"', "give each its own id")
        if step.primary and step.id != primary_step(route):
            place.at(index, "primary").error("another step is the primary one", "mark only one")
        plans.append(
            StepPlan(
                step,
                replace(scope, steps=earlier),
                place.at(index),
                primary=step.id == primary_step(route),
                response_needed=index + 1 < len(route.steps),
            )
        )
    return plans
