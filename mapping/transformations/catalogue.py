"""Every transformation, and a row's `transform` list, in which each entry is checked and feeds the next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from waybill.config.findings import Place
from waybill.config.model import parse_model
from waybill.mapping.operands import then
from waybill.mapping.scope import Scope
from waybill.mapping.transformations import arithmetic, convert, dates, generate, look_up, text
from waybill.mapping.transformations.base import Converter, Generator
from waybill.mapping.values import Getter

Definition = type[Generator] | type[Converter]

# A class with examples in one of these modules is a transformation. The reference keeps their order.
GROUPS: dict[str, list[Definition]] = {
    module.__name__.rpartition(".")[2]: [one for one in vars(module).values() if hasattr(one, "examples")]
    for module in (generate, convert, text, look_up, arithmetic, dates)
}
BY_NAME = {definition.name: definition for group in GROUPS.values() for definition in group}


def compile_chain(read: Getter, entries: Sequence[Any], scope: Scope, place: Place) -> Getter:
    for index, entry in enumerate(entries):
        transformation = _parse(entry, place.at(index))
        if transformation is None:
            continue
        here = place.at(index, transformation.name)
        own = (
            replace(scope, wants_number=True)
            if any(map(_calculates, entries[index + 1 : index + 2]))
            else scope
        )
        if isinstance(transformation, Converter):
            read = then(read, transformation.compile(own, here))
        else:
            read = transformation.compile(own, here)
            if index:
                here.error(
                    f"{transformation.name} produces its own value, so it stands first only", "move it"
                )
    return read


def _calculates(entry: Any) -> bool:
    """to_decimal with a separator says itself how its text is read."""
    return entry in ("to_integer", "to_decimal") or BY_NAME.get(_name(entry) or "") in GROUPS["arithmetic"]


def generates(entries: Sequence[Any]) -> bool | None:
    """Whether the chain produces its own value; None if its first entry is no transformation."""
    if not entries:
        return False
    definition = BY_NAME.get(_name(entries[0]) or "")
    return issubclass(definition, Generator) if definition else None


def formats_date(entries: Sequence[Any]) -> bool:
    """Whether what the row reads reaches format_date, with no more done to it than to its text."""
    keeping = {one.name for one in (*GROUPS["generate"], *GROUPS["text"], convert.ToText)}
    return next((name for name in map(_name, entries) if name not in keeping), None) == dates.FormatDate.name


def differs_every_time(entries: Sequence[Any]) -> bool:
    definition = BY_NAME.get(_name(entries[0]) or "") if entries else None
    return definition is not None and definition.differs_every_time


def _name(entry: Any) -> str | None:
    if isinstance(entry, dict) and len(entry) == 1:
        return str(next(iter(entry)))
    return entry if isinstance(entry, str) else None


def _parse(entry: Any, place: Place) -> Generator | Converter | None:
    if (name := _name(entry)) is None:
        place.error(
            "expected one transformation", "write a name or {name: options}, and give each its own entry"
        )
        return None
    if (definition := BY_NAME.get(name)) is None:
        place.at(name).unknown("transformation", name, BY_NAME)
        return None
    options = entry[name] if isinstance(entry, dict) else None
    usage = f"write it like {definition.examples[0].entry}"
    if options is None and definition.needs_options():
        place.error(f"{name} needs more than its name", usage)
    elif definition.takes_argument():
        return parse_model(definition, entry, place)
    elif options is None or isinstance(options, dict):
        return parse_model(definition, {} if options is None else options, place.at(name))
    else:
        place.error(f"{name} takes {'named' if definition.model_fields else 'no'} options", usage)
    return None
