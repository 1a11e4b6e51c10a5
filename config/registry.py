"""Finds a kind of connector by its `type`. It is imported when a connection first uses it."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Protocol

from waybill.config.findings import Mistake

GROUP = "waybill.connectors"
# Waybill's own entry points, as in pyproject.toml. Asking for them would read every installed package's.
OWN = {
    "files": "waybill.connectors.files.kind:KIND",
    "rest": "waybill.connectors.rest_kind:KIND",
    "service_layer": "waybill.connectors.service_layer.kind:KIND",
    "shopware": "waybill.connectors.shopware.kind:KIND",
}

Filled = Callable[[str], str]  # the text of a connection's option, with its references filled in


class Registered(Protocol):
    """As much of a `Kind` as the configuration needs."""

    settings: Any

    def system(self, filled: Filled) -> str: ...


def kind_names() -> list[str]:
    return sorted({*OWN, *entry_points(group=GROUP).names})


@cache
def registered(name: str) -> Registered:
    """Raises LookupError for an unknown name, and Mistake for a kind that cannot be used."""
    point = EntryPoint(name, OWN[name], GROUP) if name in OWN else _installed(name)
    try:
        kind: Registered = point.load()
        kind.settings.model_fields["type"]
    except Exception as error:  # another package's code may raise anything
        fix = f"reinstall the package that holds {point.module}, in a version made for this Waybill"
        raise Mistake(f'the kind "{name}" cannot be loaded ({type(error).__name__}: {error})', fix) from error
    return kind


def _installed(name: str) -> EntryPoint:
    points = {point.value: point for point in entry_points(group=GROUP, name=name)}
    if len(points) > 1:
        raise Mistake(f'the kind "{name}" is offered by {" and ".join(sorted(points))}', "uninstall one")
    return points.popitem()[1]
