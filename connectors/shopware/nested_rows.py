"""The records that a step writes inside its document, and where their ids come from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waybill.config.findings import Place
from waybill.config.mappings import ListMapping, Mapping, Row
from waybill.config.structure import RecordType, Structure
from waybill.connectors.shopware.associations import Trail
from waybill.mapping import parse_target


class _Block(NamedTuple):
    """The rows that build one nested object."""

    trail: Trail
    rows: Sequence[Mapping]
    create_only: bool

    @property
    def id_rows(self) -> list[Row]:
        return [row for row in self.rows if isinstance(row, Row) and row.to == "id"]


def own_lists(mappings: Sequence[Mapping]) -> frozenset[Trail]:
    """A row is ours if we make up its id and give it content. Any other may have been there before."""
    ours: dict[Trail, bool] = {}
    for block in _blocks(mappings, (), create_only=False):
        made_up = bool(block.id_rows) and all(_uses("stable_id", row) for row in block.id_rows)
        ours[block.trail] = ours.get(block.trail, True) and made_up and len(block.rows) > len(block.id_rows)
    return frozenset(trail for trail, own in ours.items() if own)


def multiplying(
    mappings: Sequence[Mapping], record_type: RecordType, structure: Structure, *, creates_once: bool
) -> str | None:
    """The first association that would gain a record with every write."""
    for block in _blocks(mappings, (), create_only=False):
        field = structure.nested_field(record_type, name := ".".join(block.trail))
        inner = structure.types.get(field.type_name) if field else None
        steady = block.id_rows and not any(_uses("new_guid", row) for row in block.id_rows)
        if inner and inner.key and not steady and not (creates_once and block.create_only):
            return name
    return None


def _blocks(mappings: Sequence[Mapping], trail: Trail, *, create_only: bool) -> Iterator[_Block]:
    found: list[_Block] = []
    dotted: defaultdict[str, list[Mapping]] = defaultdict(list)
    for row in mappings:
        option = "target" if isinstance(row, ListMapping) else "to"
        first, *rest = parse_target(getattr(row, option), Place("")) or [""]
        if rest:
            dotted[first].append(row.model_copy(update={option: ".".join(rest)}))
        elif isinstance(row, ListMapping):
            kinds = filter(None, [row.mappings, *(fixed.mappings for fixed in row.rows)])
            found += [_Block((*trail, first), rows, create_only or row.create_only) for rows in kinds]
    for name, rows in dotted.items():
        found.append(_Block((*trail, name), rows, create_only or all(row.create_only for row in rows)))
    for block in found:
        yield block
        yield from _blocks(block.rows, block.trail, create_only=block.create_only)


def _uses(transformation: str, row: Row) -> bool:
    return any(
        one == transformation or (isinstance(one, dict) and transformation in one) for one in row.transform
    )
