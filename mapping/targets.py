"""Target paths: their names, and the clashes between the rows of one document."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from waybill.config.findings import Place
from waybill.config.mappings import ListMapping, Mapping
from waybill.mapping.paths import parse_or_report

Target = tuple[str, ...]

ITSELF = "$"  # the target of a row that is the whole element of a list


class Placed(NamedTuple):
    mapping: Mapping
    target: Target
    place: Place

    @property
    def target_place(self) -> Place:
        return self.place.at("list" if isinstance(self.mapping, ListMapping) else "to")


def written_target(mapping: Mapping) -> str:
    return mapping.target if isinstance(mapping, ListMapping) else mapping.to


def parse_target(text: str, place: Place) -> Target | None:
    """The names of a target path; None after a finding."""
    if "[" not in text:
        segments: Sequence[Any] = text.removeprefix("$.").split(".")
    elif path := parse_or_report(text, place):
        segments = path.segments
    else:
        return None
    if not all(isinstance(segment, str) for segment in segments):
        fix = "fill a list with `list:`, and name it without brackets"
        place.error(f'the target "{text}" points into a list', fix)
    elif not all(segment.strip() for segment in segments):
        place.error(f'the target "{text}" has an empty name', "remove the stray dot")
    else:
        return tuple(segments)
    return None


def place_rows(mappings: Sequence[Mapping], place: Place) -> list[Placed]:
    """The rows whose targets can be read and fit together. Of two that clash, the later is reported."""
    rows = [Placed(mapping, (), place.at(index)) for index, mapping in enumerate(mappings)]
    rows = [
        row._replace(target=target)
        for row in rows
        if (target := parse_target(written_target(row.mapping), row.target_place))
    ]
    clashing = {id(later) for earlier, later in combinations(rows, 2) if _clash(earlier, later)}
    return [row for row in rows if id(row) not in clashing]


def by_target(mappings: Sequence[Mapping]) -> dict[Target, list[Mapping]]:
    """For tools that describe mappings. Clashes are not looked for."""
    groups: dict[Target, list[Mapping]] = {}
    for mapping in mappings:
        if target := parse_target(written_target(mapping), Place("")):
            groups.setdefault(target, []).append(mapping)
    return groups


def element_mappings(mappings: Sequence[Mapping]) -> list[Mapping]:
    """What the lists among these mappings build their elements with, fixed rows included."""
    lists = [mapping for mapping in mappings if isinstance(mapping, ListMapping)]
    blocks = [rows for one in lists for rows in (one.mappings, *(fixed.mappings for fixed in one.rows))]
    return [row for rows in blocks for row in rows]


def _clash(earlier: Placed, later: Placed) -> bool:
    shared = min(len(earlier.target), len(later.target))
    if earlier.target[:shared] != later.target[:shared] and (ITSELF,) not in (earlier.target, later.target):
        return False
    first, second, here = written_target(earlier.mapping), written_target(later.mapping), later.target_place
    lists = [isinstance(row.mapping, ListMapping) for row in (earlier, later)]
    if earlier.target != later.target:
        here.error(
            f'"{second}" clashes with "{first}": one is written inside the other', "rename one of them"
        )
    elif lists[0] != lists[1]:
        here.error(f'"{second}" is the target of both a list and a row', "rename one of them")
    elif all(lists) or later.mapping.when:
        return False
    elif earlier.mapping.when:
        here.warn(f'this row overwrites the earlier one for "{second}"', "give it an `if`, or put it first")
        return False
    else:
        here.error(f'"{second}" is mapped twice', "remove one row, or give the later one an `if`")
    return True


def write(document: dict[str, Any], target: Target, value: Any) -> None:
    for name in target[:-1]:
        document = document.setdefault(name, {})
    document[target[-1]] = value
