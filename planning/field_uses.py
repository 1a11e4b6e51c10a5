"""What a route does with each field, for a source whose fields have no types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple, get_args

from waybill.config.conditions import Comparison, Reference, Today
from waybill.config.findings import Mistake, Place
from waybill.config.mappings import Fallback, ListMapping, Mapping, Row
from waybill.config.model import Model, as_list
from waybill.config.route import Route
from waybill.config.settings import Settings
from waybill.config.structure import RecordType, Structure
from waybill.connectors.listings import Listing, Use
from waybill.mapping import MappingFailed, parse_target
from waybill.mapping.operators import ORDER
from waybill.mapping.path_syntax import Compare, Filter, Junction, Test
from waybill.mapping.paths import parse_path
from waybill.mapping.targets import element_mappings, written_target
from waybill.mapping.transformations.catalogue import GROUPS
from waybill.mapping.typed_input import read_typed, typed_date
from waybill.mapping.values import is_number
from waybill.planning.step_plan import target_field

_ARITHMETIC = {one.name for one in GROUPS["arithmetic"]}
_BY_TARGET: dict[str, Use] = {"integer": "number", "decimal": "number", "date": "date", "text": "text"}


class Consumer(NamedTuple):
    """A route that gets the records, with its steps' record types in its target's structure."""

    route: Route
    targets: Sequence[RecordType | None]
    structure: Structure | None


def with_uses(listing: Listing, consumers: Sequence[Consumer], settings: Settings) -> Listing:
    found = _Uses(settings)
    for route, targets, structure in consumers:
        found.structure = structure
        for step, record_type in zip(route.steps, targets, strict=True):
            found.rows(step.mappings, record_type)
            found.note(step.for_each, None, is_list=True)
        found.operands(route, None)
        found.values([*route.values, *(row for step in route.steps for row in step.values)])
    separators = settings.separators if "separators" in settings.model_fields_set else None
    uses = {name: found.uses.get(name, "number") for name in {*found.compared, *found.uses}}
    return replace(listing, uses=uses, lists=frozenset(found.lists), separators=separators)


class _Uses:
    def __init__(self, settings: Settings) -> None:
        self.uses: dict[str, Any] = {}
        self.compared: set[str] = set()  # with a whole number, as a postal code may be too
        self.lists: set[str] = set()
        self.structure: Structure | None = None  # of the target whose rows are looked at
        self._separators = settings.separators

    def note(self, path: str | None, use: Use | None, *, is_list: bool = False) -> str | None:
        """Returns the field's name. Of two uses, the later in `Use` wins."""
        try:
            segments = parse_path(path).segments if path else ()
        except Mistake:  # it has its finding
            return None
        if segments and segments[0] in ("Steps", "Enrichments", "SubObjects"):
            return None
        for segment in segments:
            if isinstance(segment, Filter):
                self._in_brackets(segment.test)
        pairs = pairwise(segments)
        self.lists.update(name for name, after in pairs if type(name) is str and type(after) is not str)
        name = next((one for one in reversed(segments) if isinstance(one, str)), None)
        if name and is_list:
            self.lists.add(name)
        if name and use:
            self.uses[name] = max(use, self.uses.get(name, use), key=get_args(Use).index)
        return name

    def rows(self, mappings: Sequence[Mapping], record_type: RecordType | None) -> None:
        structure = self.structure
        for row in mappings:
            names = parse_target(written_target(row), Place("")) or ()
            field = record_type and structure and target_field(names, record_type, structure, Place(""))
            if isinstance(row, ListMapping):
                self.note(row.source, None, is_list=True)
                inner = structure.types.get(field.type_name) if field and structure else None
                self.rows(element_mappings([row]), inner)
                self.values(row.values)
            else:
                self._row(row, _BY_TARGET.get(field.kind, "as_it_is") if field else "as_it_is")

    def values(self, mappings: Sequence[Mapping]) -> None:
        """What a named value is used as holds for the field that it is made of."""
        for row in reversed(mappings):
            if isinstance(row, Row):
                self._row(row, self.uses.get(row.to.rpartition(".")[2], "as_it_is"))
            else:
                self.rows([row], None)

    def operands(self, block: Any, use: Use | None) -> None:
        """Those of conditions and transformations, wherever they stand."""
        if isinstance(block, Comparison):
            self._comparison(block.field, block.op, block.value)
        elif isinstance(block, Reference):
            self._operand(block.path, block.aggregate, use)
        elif isinstance(block, dict) and isinstance(block.get("field"), str):
            self._comparison(block["field"], str(block.get("op")), block.get("value"))
        elif isinstance(block, dict) and isinstance(block.get("from"), str):
            self._operand(block["from"], block.get("aggregate"), None if "table" in block else use)
        else:
            for name, member in _members(block):
                self.operands(member, "number" if name in _ARITHMETIC else None if name == "if" else use)

    def _in_brackets(self, test: Test) -> None:
        """As in Lines[?@.Count>0], which no text would meet."""
        for part in test.tests if isinstance(test, Junction) else ():
            self._in_brackets(part)
        if isinstance(test, Compare) and is_number(test.right) and test.left.segments:
            self.uses[str(test.left.segments[-1])] = "number"

    def _row(self, row: Row, written_as: Use) -> None:
        entries = [entry for entry in row.transform if entry != "trim"]
        self._operand(row.source, row.aggregate, _use_by(entries[0]) if entries else written_as)
        if entries and isinstance(entries[0], dict) and "cases" in entries[0]:
            self.operands(entries[0], _use_by(entries[1]) if entries[1:] else written_as)
        if isinstance(row.empty, Fallback):
            self.operands(row.empty.fallback, written_as)

    def _operand(self, path: str | None, aggregate: Any, use: Use | None) -> None:
        self.note(path, use if not aggregate else None if aggregate == "count" else "number")

    def _comparison(self, path: str, op: str, value: Any) -> None:
        self.operands(value, "number" if op in ORDER and isinstance(value, Reference | dict) else None)
        name = self.note(path, None)
        use: Use | None = None
        for constant in as_list(value):
            if isinstance(constant, Today) or constant == {"today": True} or self._is_date(constant):
                use = "date"
            elif type(constant) is Decimal or (op in ORDER and not self._is_text(constant)):
                use = "number"
            elif name and is_number(constant) and op in ("equals", "not_equals", "one_of", "none_of"):
                self.compared.add(name)
                use = "number" if constant == 0 else use
        self.note(path, use)

    def _is_date(self, constant: Any) -> bool:
        try:
            return typed_date(constant) is not None
        except MappingFailed:
            return False

    def _is_text(self, constant: Any) -> bool:
        try:
            return isinstance(constant, str) and read_typed(constant, self._separators) is None
        except MappingFailed:
            return True


def _use_by(entry: Any) -> Use:
    name, options = next(iter(entry.items()), ("", None)) if isinstance(entry, dict) else (str(entry), None)
    if name == "to_decimal" and isinstance(options, dict) and options.get("separator") in (".", ","):
        return "," if options["separator"] == "," else "."
    if name in ("to_decimal", "to_integer", *_ARITHMETIC):
        return "number"
    return "date" if name == "format_date" else "text"


def _members(block: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(block, Model | dict):
        yield from dict(block).items()
    elif isinstance(block, list):
        yield from enumerate(block)
