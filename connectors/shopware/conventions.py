"""How a step writes to Shopware: an upsert under our own id, else POST to create and PATCH to update."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from waybill.config.findings import suggestion
from waybill.config.mappings import Row
from waybill.config.route import Step
from waybill.config.structure import FieldInfo, RecordType, Structure
from waybill.connectors.conventions import Conventions
from waybill.connectors.protocols import Answer
from waybill.connectors.shopware.nested_rows import multiplying, own_lists
from waybill.connectors.shopware.schema import url_name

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
        fix = "name the entity alone as the path, and map `id` with `key: true`"
        return replace(conventions, problem=f"a bulk is an upsert by an id of our own; {fix}")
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
        own_lists=own_lists(step.mappings),
    )
    if structure and record_type:
        creates_once = not (own_id or names_record)
        if name := multiplying(step.mappings, record_type, structure, creates_once=creates_once):
            fix = "map its `id`, as in {to: id, transform: [{stable_id: [...]}]}"
            common = replace(common, problem=f'every write would add another record to "{name}"; {fix}')
    if names_record:
        return common
    common = replace(common, address=lambda key: f"{entity}/{quote(key, safe='')}")
    # A record that `find` adopts keeps the shop's id, so it cannot be upserted under ours.
    if own_id and not step.find:
        return replace(common, upserts=True, atomic_bulk=True)
    return replace(common, key_in_answer=_id_in_answer)


def _id_in_answer(answer: Answer) -> Any:
    if location := answer.headers.get("Location"):
        return location.rstrip("/").rpartition("/")[2]
    record = answer.record or answer.json()
    return record.get("id") if isinstance(record, dict) else None
