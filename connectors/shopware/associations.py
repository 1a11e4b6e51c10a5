"""Which associations a search loads. The shop answers null for any that it was not asked for."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from waybill.connectors.shopware.schema import Schema, properties_of

Trail = tuple[str, ...]
Tree = dict[str, "Tree"]

_EXTENSIONS = "extensions"  # where a record holds the associations that a plugin adds


async def associations_along(
    trails: Iterable[Trail], is_association: Callable[[Trail], Awaitable[bool]]
) -> Tree:
    tree: Tree = {}
    for trail in sorted(trails):
        names, branch = tuple(name for name in trail if name != _EXTENSIONS), tree
        for length, name in enumerate(names, 1):
            if not await is_association(names[:length]):
                break
            branch = branch.setdefault(name, {})
    return tree


def declares_association(schema: Schema, entity: str | None, trail: Trail) -> bool:
    for name in trail:
        declared = properties_of(schema, entity).get(name)
        entity = declared.entity if declared and declared.relation else None
    return entity is not None


def criteria_for(tree: Tree) -> dict[str, Any]:
    return {"associations": {name: criteria_for(branch) for name, branch in tree.items()}} if tree else {}


def branch_to(trail: Trail) -> Tree:
    return {trail[0]: branch_to(trail[1:])} if trail else {}


def arrange(records: list[Any], tree: Tree) -> None:
    """Puts a plugin's associations where the schema declares them, and rows in the order of their making.

    The shop's own order is that of the ids, so `transactions[-1]` would be any of them.
    """
    for record in records:
        for name, branch in tree.items() if isinstance(record, dict) else ():
            extensions = record.get(_EXTENSIONS)
            if isinstance(extensions, dict) and name in extensions:
                record.setdefault(name, extensions[name])
            loaded = record.get(name)
            if isinstance(loaded, list):
                loaded.sort(key=_rank)
            arrange(loaded if isinstance(loaded, list) else [loaded], branch)


def _rank(row: Any) -> tuple[int, str]:
    position = row.get("position") if isinstance(row, dict) else None
    created = row.get("createdAt") if isinstance(row, dict) else None
    return position if isinstance(position, int) else 0, str(created or "")
