"""The active snapshot with its state, and the draft as far as a look at it needs."""

from dataclasses import dataclass, field
from pathlib import Path

from waybill.config.errors import ConfigError
from waybill.config.findings import Finding, errors_among
from waybill.config.project import Project
from waybill.config.route import Route
from waybill.planning.validation import check_route, check_settings
from waybill.state.store import Snapshot, Store


@dataclass(frozen=True)
class Active:
    store: Store
    snapshot: Snapshot
    project: Project
    _routes: dict[str, Route] = field(default_factory=dict)

    def route(self, route_id: str) -> Route:
        if route_id not in self._routes:
            if (
                route_id not in self.project.route_files
                and route_id in Project.read(self.project.root).route_files
            ):
                raise ConfigError(f'the route "{route_id}" is not active yet; run `waybill activate`')
            route = checked_route(self.project, route_id)
            if lost := [name for name in route.connections if name not in self.project.settings.connections]:
                reasons = "; ".join(finding.message for finding in errors_among(self.project.findings))
                raise ConfigError(
                    f'the active connection "{lost[0]}" cannot be used ({reasons}); '
                    "install the package of its kind again, or change it and run `waybill activate`"
                )
            self._routes[route_id] = route
        return self._routes[route_id]

    def routes(self, only: str | None = None) -> dict[str, Route]:
        return {route_id: self.route(route_id) for route_id in ([only] if only else self.project.route_files)}

    def draft_differs(self) -> bool:
        return Project.read(self.project.root).content() != self.snapshot.content


def on_trial(root: Path, store: Store) -> Active:
    """The draft in the snapshot's place, under the number 0."""
    return Active(store, Snapshot(0, 0, ""), checked_draft(root))


def checked_draft(root: Path) -> Project:
    """The draft, if its settings and tables are in order. Its routes are checked when they are used."""
    draft = Project.read(root)
    check_settings(draft)
    if errors := errors_among(draft.findings):
        raise ConfigError("the draft has mistakes", sorted(errors))
    return draft


def checked_route(project: Project, route_id: str) -> Route:
    findings: list[Finding] = []
    route, place = project.route(route_id, findings)
    if route:
        check_route(project, route, place)
    if route is None or errors_among(findings):
        raise ConfigError(f'the route "{route_id}" has mistakes', sorted(errors_among(findings)))
    return route
