"""How a step writes to Shopware: an upsert under our own id, else POST to create and PATCH to update."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from waybill.config.findings import Place, suggestion
from waybill.config.mappings import ListMapping, Mapping, Row
from waybill.config.route import Step
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.answers import member
from waybill.connectors.protocols import Answer, Conventions
from waybill.connectors.shopware.schema import url_name
from waybill.connectors.shopware.search import Trail
from waybill.mapping import parse_target

SYNC = "_action/sync"
ENTITY_PATH = re.compile(r"/?(?P<entity>[a-z][\w-]*)(?:/(?P<id>[^/?]+))?/?")
TRANSITION_PATH = re.compile(r"/?_action/(?P<entity>order[\w-]*)(?P<rest>/[^/]+/state/[^/]+)")

# The shop would ignore a misspelt sendMail, and send the mail.
_TRANSITION = RecordType(
    {
        "sendMail": FieldInfo("boolean"),
        "documentIds": FieldInfo("text", is_list=True),
        "mediaIds": FieldInfo("text", is_list=True),
        "stateFieldName": FieldInfo("text"),
        "internalComment": FieldInfo("text"),
    }
)


def shopware_conventions(step: Step, structure: Structure | None) -> Conventions:
    if path := ENTITY_PATH.fullmatch(step.path):
        conventions = _for_entity(step, path["entity"], bool(path["id"]), structure)
    elif TRANSITION_PATH.fullmatch(step.path):  # asking for the state that is reached changes nothing
        conventions = Conventions(record_type=_TRANSITION, create_method="POST", upserts=True, action=True)
    else:
        action = step.path.lstrip("/").startswith("_action/")
        conventions = Conventions(
            create_method="POST", update_method="PATCH", created_once=True, action=action
        )
    if step.bulk and step.bulk.path.strip("/") != SYNC:
        return replace(conventions, problem=f"Shopware takes a bulk at {SYNC}; write that as bulk.path")
    if step.bulk and not conventions.atomic_bulk:
        fix = "map `id` with `key: true`, and name the entity as the path"
        problem = f"a bulk is an upsert by an id that we know; {fix}"
        return replace(conventions, problem=conventions.problem or problem)
    return conventions


def _for_entity(step: Step, entity: str, names_record: bool, structure: Structure | None) -> Conventions:
    record_type = structure.record_type(entity) if structure else None
    if structure and not record_type:
        names = set(map(url_name, structure.sets))
        return Conventions(problem=f'no entity "{entity}"; {suggestion(entity, names)}')
    own_id = any(isinstance(row, Row) and row.key and row.to == "id" for row in step.mappings)
    common = Conventions(
        entity,
        record_type,
        ("id",),
        create_method="PATCH" if names_record else "POST",
        update_method="PATCH",
        needs_earlier=True,
        own_lists=_own_lists(step.mappings),
        pair_rows=_pair_rows,
        sees_other_rows=True,
    )
    if structure and record_type:
        creates_once = not (own_id or names_record)
        if name := _multiplying(step.mappings, record_type, structure, creates_once=creates_once):
            fix = "map its `id`, as in {to: id, transform: [{stable_id: [...]}]}"
            common = replace(common, problem=f'every write would add another record to "{name}"; {fix}')
    if names_record:
        return replace(common, atomic_bulk=step.method in (None, "PATCH"))
    common = replace(common, address=lambda key: f"{entity}/{quote(key, safe='')}")
    if own_id and (step.bulk or not step.find):
        return replace(common, upserts=True, atomic_bulk=True)
    return replace(common, key_in_answer=_id_in_answer)


def _pair_rows(_: str, ours: list[Any], others: list[Any]) -> dict[int, int]:
    places = {own: at for at, row in enumerate(others) if isinstance(own := member(row, "id"), str)}
    return {at: places[own] for at, row in enumerate(ours) if (own := str(member(row, "id"))) in places}


def _id_in_answer(answer: Answer) -> Any:
    if location := answer.headers.get("Location"):
        return location.rstrip("/").rpartition("/")[2]
    return member(answer.record or answer.json(), "id")


class _Block(NamedTuple):
    """The rows that build one record inside the step's document."""

    trail: Trail
    rows: Sequence[Mapping]
    create_only: bool

    @property
    def id_rows(self) -> list[Row]:
        return [row for row in self.rows if isinstance(row, Row) and row.to == "id"]


def _own_lists(mappings: Sequence[Mapping]) -> frozenset[Trail]:
    """A row is ours if we make up its id and give it content. Any other may have been there before."""
    ours: dict[Trail, bool] = {}
    for block in _blocks(mappings, (), create_only=False):
        made_up = bool(block.id_rows) and all(_uses("stable_id", row) for row in block.id_rows)
        ours[block.trail] = ours.get(block.trail, True) and made_up and len(block.rows) > len(block.id_rows)
    return frozenset(trail for trail, own in ours.items() if own)


def _multiplying(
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
