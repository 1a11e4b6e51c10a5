"""Dotted field names, such as `transactions.stateMachineState.technicalName`, and the joins behind them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.model import Association, Entity, Field
from waybill.sandbox.wire import Record

Route = tuple[str, ...]  # association names, starting at the searched entity
Joined = dict[Route, Record | None]  # one line of a left join


@dataclass(frozen=True, slots=True)
class Path:
    associations: tuple[Association, ...]
    route: Route
    field: Field
    keys: tuple[str, ...]  # inside a JSON field

    def value(self, joined: Joined) -> Any:
        value: Any = joined[self.route]
        for key in (self.field.name, *self.keys):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def parse_path(context: Context, root: Entity, text: object) -> Path:
    entity, associations = root, []
    names = str(text).removeprefix(f"{root.name}.").split(".")
    while len(names) > 1 and names[0] in entity.associations:
        associations.append(entity.associations[names.pop(0)])
        entity = ENTITIES[associations[-1].entity]
        context.require(entity, "read")
    field = entity.fields.get(names[0])
    if field is None or (len(names) > 1 and field.kind != "object"):
        detail = f'Field "{names[0]}" in entity "{entity.name}" was not found.'
        raise ShopwareError(400, "FRAMEWORK__UNMAPPED_FIELD", detail, field=names[0], entity=entity.name)
    return Path(tuple(associations), tuple(each.name for each in associations), field, tuple(names[1:]))


class Join:
    """A left join of everything that some paths reach."""

    def __init__(self, context: Context, entity: Entity, paths: Iterable[Path]) -> None:
        self._context = context
        self._entity = entity
        self._steps = {
            path.route[: depth + 1]: association
            for path in paths
            for depth, association in enumerate(path.associations)
        }

    def lines(self, row: Record) -> list[Joined]:
        lines: list[Joined] = [{(): self._context.resolved(self._entity, row)}]
        for route, association in self._steps.items():
            lines = [
                line | {route: other}
                for line in lines
                for other in self._follow(line[route[:-1]], association) or [None]
            ]
        return lines

    def _follow(self, row: Record | None, association: Association) -> list[Record | None]:
        found = [] if row is None else self._context.related(row, association)
        return [self._context.resolved(ENTITIES[association.entity], each) for each in found]
