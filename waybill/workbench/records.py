"""Many records at once: as they were read, as they are mapped, and how two mappings differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.mapping import MappingFailed
from waybill.mapping.selection import getter
from waybill.mapping.targets import written_target
from waybill.operations.causes import pattern_of
from waybill.operations.inspection import Record
from waybill.planning.samples import as_message
from waybill.workbench.differences import differences, field_name, generated_fields
from waybill.workbench.frames import as_html, data_frame, flat
from waybill.workbench.panel import ABSENT, MapError, MapResult, Panel, Trial

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")

ERRORS = "(errors)"  # in brackets, as a target field may have any name
LEFT_OUT = "(left out)"
_KEYS_SHOWN = 5


class _ByKey(Generic[T]):
    """A number is a place in the list, and a text is a key."""

    def __init__(self, keys: Iterable[str | None], entries: Iterable[T]) -> None:
        self._keys, self._entries = list(keys), list(entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[T]:
        return iter(self._entries)

    def __getitem__(self, which: int | str) -> T:
        if not isinstance(which, str):
            return self._entries[which]
        if which not in self._keys:
            raise KeyError(f'no record "{which}" among these; {suggestion(which, filter(None, self._keys))}')
        return self._entries[self._keys.index(which)]

    def frame(self) -> "DataFrame":
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>{as_html(self.frame())}"


class Records(_ByKey[dict[str, Any]]):
    """Each is the message that the mappings see: the record as OriginalPayload, with its additional data."""

    def __init__(self, read: Sequence[Record]) -> None:
        super().__init__((one.key for one in read), (one.message for one in read))
        self.read = read

    def frame(self) -> "DataFrame":
        rows = [
            flat(message["OriginalPayload"]) | flat(message["Enrichments"], "Enrichments") for message in self
        ]
        return data_frame(rows, keys=self._keys)

    def __repr__(self) -> str:
        return _counted(len(self), "record")


class MappedRecords(_ByKey[MapResult]):
    def __init__(self, panel: Panel, records: Iterable[Any], trial: Trial) -> None:
        """`trial` holds what is the same for all of them."""
        messages = [as_message(record) for record in records]
        if not all(isinstance(message["OriginalPayload"], Mapping) for message in messages):
            raise ConfigError("give a list of records, as `records()` returns it; `map` takes a single one")
        read = records.read if isinstance(records, Records) else []
        results = panel.map_all([replace(trial, record=message) for message in messages])
        self._steps, self._messages = panel.plan.route.steps, messages
        super().__init__(
            (one.key for one in read) if read else (_key(panel, one) for one in messages), results
        )
        for result, record in zip(results, read, strict=False):
            said = {error.message for error in result.errors}
            result.errors += [MapError("", "source", one) for one in record.problems if one not in said]
            result.in_filter = record.in_filter if result.in_filter is None else result.in_filter
        for query in panel.plan.route.additional_data if read else ():
            if not query.rows and not any(query.name in one["Enrichments"] for one in messages):
                raise ConfigError(
                    f"the records were read without the additional data {query.name}; read anew"
                )

    @property
    def failed(self) -> list[str | None]:
        """The keys of the records with an error."""
        return [key for key, result in zip(self._keys, self, strict=True) if result.errors]

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for result in self for warning in result.warnings))

    def frame(self, step: str | None = None, rows: str | None = None) -> "DataFrame":
        """A row for each record, with all steps or one. With `rows`, a row for each element of that list."""
        ids = [one.id for one in self._steps]
        if step is not None and step not in ids:
            raise ConfigError(f'no step "{step}"; {suggestion(step, ids)}')
        if rows is not None:
            return self._elements([step] if step else ids, rows)
        shown = [step] if step else ids
        cells = [_cells(result, shown) for result in self]
        return data_frame(cells, [ERRORS], self._keys)

    def _elements(self, steps: list[str], name: str) -> "DataFrame":
        mappings = [row for step in self._steps if step.id in steps for row in step.mappings]
        if name not in (lists := {written_target(row) for row in mappings}):
            raise ConfigError(f'no target "{name}"; {suggestion(name, lists)}')
        elements_of = getter(tuple(name.split(".")))
        found = [
            (key, element)
            for key, result in zip(self._keys, self, strict=True)
            for step in steps
            if isinstance(elements := elements_of(result.documents.get(step)), list)
            for element in elements
        ]
        return data_frame([flat(element) for _, element in found], keys=[key for key, _ in found])

    def errors(self) -> "DataFrame":
        """A row for each error."""
        found = [
            (key, error) for key, result in zip(self._keys, self, strict=True) for error in result.errors
        ]
        return data_frame(
            [vars(one) for _, one in found], ["step", "target", "message"], [k for k, _ in found]
        )

    def causes(self) -> "DataFrame":
        """The errors grouped as cases are, with the most frequent first."""
        groups: defaultdict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for index, result in enumerate(self):
            for error in result.errors:
                text = f"{error.target}: {error.message}"
                groups[error.step, pattern_of(text)].setdefault(index, text)
        rows = [
            {
                "records": len(texts),
                "step": step,
                "cause": pattern if len(set(texts.values())) > 1 else min(texts.values()),
                "first_keys": [self._keys[index] for index in list(texts)[:_KEYS_SHOWN]],
            }
            for (step, pattern), texts in sorted(groups.items(), key=lambda group: -len(group[1]))
        ]
        return data_frame(rows, ["records", "step", "cause", "first_keys"])

    def compare(self, after: "MappedRecords") -> "DataFrame":
        """A row for each field that a later mapping of the same records fills differently."""
        if self._messages != after._messages:
            raise ConfigError("these are not the same records; read them once, and map them twice")
        ignore = {*generated_fields(self._steps)} & {*generated_fields(after._steps)}
        found = [
            (key, {"field": field_name(trail), "before": _shown(old), "after": _shown(new)})
            for key, one, other in zip(self._keys, self, after, strict=True)
            for trail, old, new in differences(_outcome(one), _outcome(other), (), ignore)
        ]
        return data_frame([row for _, row in found], ["field", "before", "after"], [key for key, _ in found])

    def __repr__(self) -> str:
        return f"{_counted(len(self), 'record')} mapped, {len(self.failed):,} with errors"

    def _repr_html_(self) -> str:
        warnings = "".join(f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings)
        return warnings + super()._repr_html_()


def _key(panel: Panel, message: dict[str, Any]) -> str | None:
    try:
        return panel.plan.source.key.of(message) or None
    except MappingFailed:
        return None


def _cells(result: MapResult, steps: list[str]) -> dict[str, Any]:
    cells: dict[str, Any] = {ERRORS: _errors(result, {"", *steps})}
    if result.in_filter is False:
        cells["(in filter)"] = False
    if result.dispatched is not None:
        cells["(dispatched)"] = ", ".join(result.dispatched)
    for step in steps:
        if (document := result.documents.get(step)) is not None:
            cells |= flat(document, step if len(steps) > 1 or isinstance(document, list) else "")
    return cells


def _errors(result: MapResult, steps: set[str]) -> str:
    return "; ".join(f"{one.target}: {one.message}" for one in result.errors if one.step in steps)


def _outcome(result: MapResult) -> dict[str, Any]:
    errors = _errors(result, {error.step for error in result.errors})
    whole = {ERRORS: errors, "(in filter)": result.in_filter, "(dispatched)": result.dispatched}
    return result.documents | whole


def _shown(value: Any) -> Any:
    return LEFT_OUT if value is ABSENT else value


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
