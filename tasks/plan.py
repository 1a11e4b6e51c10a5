"""A route, compiled. Validation, runs and the test panel all start from here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from waybill.config.connections import ServiceLayerConnection
from waybill.config.findings import Place
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.config.structure import Structure
from waybill.connectors.protocols import Query
from waybill.mapping import Scope, compile_conditions, compile_plain_path
from waybill.tasks.keys import RecordKey
from waybill.tasks.step_plan import StepPlan
from waybill.tasks.templates import PathTemplate
from waybill.tasks.user_functions import import_function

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
        source, at_source = route.source, place.at("source")
        record_type = structure.record_type(source.endpoint.strip("/")) if structure else None
        if structure and not record_type and source.endpoint.isidentifier():
            at_source.at("endpoint").unknown("entity set", source.endpoint, structure.sets)
        scope = Scope(
            settings=project.settings,
            tables=project.tables,
            structure=structure,
            record_type=record_type,
            enrichments=dict.fromkeys(query.name for query in route.additional_data),
            routes=set(project.route_files),
            find_key=find_key,
            import_function=partial(import_function, project.root),
        )
        self.route = route
        self.key = RecordKey(
            source.key or (record_type.key if record_type else ()), scope, at_source.at("key")
        )
        self.selects = compile_conditions(source.filter, scope, at_source.at("filter"), any_element=True)
        self.steps = _compile_steps(route, scope, place.at("steps"))

        endpoint = PathTemplate(source.endpoint, scope, at_source.at("endpoint"))
        if endpoint.names:
            at_source.at("endpoint").error("the endpoint of a list takes no placeholder")
        connection = project.settings.connections.get(source.connection)
        if isinstance(connection, ServiceLayerConnection) and "?" in source.endpoint:
            at_source.at("endpoint").error("Waybill builds the query itself", "use source.filter")
        self.query = Query(
            endpoint="" if endpoint.names else endpoint.render({}, None),
            key=self.key.fields,
            fields=None if scope.reads.whole_payload else frozenset(scope.reads.fields),
            record_type=record_type,
            records=compile_plain_path(source.records, at_source.at("records")) if source.records else None,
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
