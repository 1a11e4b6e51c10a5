"""Prints field structures, a screenful at a time."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from waybill.cli.screen import say, table

_VALUES_SHOWN = 8
_SETS_SHOWN = 12
_MOST_LINES = 150  # with what is nested; more are shown one level at a time
_WIDTH = 100

Line = tuple[str, str, str]


def show_sets(structures: Mapping[str, Any], search: str, *, in_full: bool) -> None:
    for name, one in structures.items():
        sets = sorted(entity for entity in one["keys"] if search.casefold() in entity.casefold())
        say(f"{name}: {len(sets):,} entity set{'s' * (len(sets) != 1)}, {_fetched(one)}")
        if one["separators"]:
            say('  Decimal separator "{}", thousands separator "{}"'.format(*one["separators"]))
        if in_full or len(sets) <= _SETS_SHOWN:
            say(textwrap.indent(textwrap.fill(", ".join(sets), _WIDTH, break_on_hyphens=False), "  "))
            say(f"  To list the fields of one: waybill fields {name} SET")
        else:
            say(f"  To list them: waybill fields {name}")
    if not structures:
        say("No connection has a field structure.")


def show_set(described: dict[str, Any], search: str, command: str) -> None:
    """`command` lists the fields inside the one whose name follows it."""
    say(
        f"Key: {', '.join(described['key'])}   Single fetch: {described['fetch_one']}   {_fetched(described)}"
    )
    for depth in (3, 1, 0):
        lines = [
            one for one in _lines(described["fields"], "", depth) if search.casefold() in one[0].casefold()
        ]
        if len(lines) <= _MOST_LINES:
            break
    table(["Field", "Type", "Values"], lines)
    if depth < 3 and any("fields" in field for field in described["fields"].values()):
        say(f"\nTo see the fields inside one of the type object: {command}FIELD")
    links = {name: to for name, to in described["links"].items() if search.casefold() in name.casefold()}
    if links:
        say()
        table(
            ["Link", "Field", "Leads to"],
            [(name, to["field"], to["target_set"]) for name, to in links.items()],
        )


def _fetched(described: Mapping[str, Any]) -> str:
    return f"fetched {described['fetched_at']:%Y-%m-%d %H:%M} UTC"


def _lines(fields: dict[str, Any], prefix: str, depth: int) -> Iterator[Line]:
    for name, field in fields.items():
        values = field.get("values", ())
        path = f"{prefix}{name}{'[*]' * field['list']}"
        yield path, field["type"], ", ".join(values[:_VALUES_SHOWN]) + ", ..." * (len(values) > _VALUES_SHOWN)
        if depth:
            yield from _lines(field.get("fields", {}), f"{path}.", depth - 1)
