"""Stores checked changes in one transaction, under the database's own constraints."""

import re
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES, references_to
from waybill.sandbox.shopware.errors import ShopwareError, database_error
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE
from waybill.sandbox.shopware.model import Entity, Field
from waybill.sandbox.shopware.store import TRANSLATIONS, Store
from waybill.sandbox.wire import Record

_INTEGERS = range(-(2**31), 2**31)
_DECIMAL_DIGITS = 10


@dataclass(frozen=True, slots=True)
class Change:
    entity: Entity
    key: str
    values: Record
    creates: bool = False


@dataclass(slots=True)
class Outcome:
    changes: list[Change] = field(default_factory=list)
    deleted: list[tuple[str, str]] = field(default_factory=list)  # entity and id
    not_found: list[tuple[str, str]] = field(default_factory=list)
    translated: set[str] = field(default_factory=set)  # the ids of those that have a translation


def commit(context: Context, deletions: list[tuple[Entity, str]], changes: list[Change]) -> Outcome:
    store, outcome = context.store, Outcome()
    outcome.not_found = [(each.name, key) for each, key in deletions if key not in store.tables[each.name]]
    with store.transaction():
        for entity, key in deletions:
            _delete(store, entity.name, key, outcome)
        for change in changes:
            if change.creates or change.key in store.tables[change.entity.name]:
                _apply(context, change)
                outcome.changes.append(change)
                _note_translation(store, change.entity.name, change.key, outcome)
        # Last, because a row may point to one further down in the same call.
        for change in outcome.changes:
            _check_references(store, change)
    return outcome


def _note_translation(store: Store, entity: str, key: str, outcome: Outcome) -> None:
    if any(store.tables[entity][key][name] is not None for name in ENTITIES[entity].translated):
        outcome.translated.add(key)


def _delete(store: Store, entity: str, key: str, outcome: Outcome) -> None:
    if key not in store.tables[entity]:
        return
    _note_translation(store, entity, key, outcome)
    store.put(entity, key, None)
    outcome.deleted.append((entity, key))
    for other, foreign_key in references_to(entity):
        for row in store.where(other.name, foreign_key.name, key):
            match foreign_key.on_delete:
                case "cascade":
                    _delete(store, other.name, row["id"], outcome)
                case "set_null":
                    store.put(other.name, row["id"], row | {foreign_key.name: None})
                case "restrict":
                    detail = f'The {entity} "{key}" cannot be deleted while a {other.name} uses it.'
                    raise ShopwareError(409, "FRAMEWORK__DELETE_RESTRICTED", detail)


def _apply(context: Context, change: Change) -> None:
    store, entity = context.store, change.entity
    old = store.tables[entity.name].get(change.key) or _empty_row(store, entity)
    values = {name: _in_column(entity.fields[name], value) for name, value in change.values.items()}
    if change.creates or context.language == SYSTEM_LANGUAGE:
        row = _merged(old, values)
    else:
        texts = {name: value for name, value in values.items() if name in entity.translated}
        row = _merged(old, {name: value for name, value in values.items() if name not in texts})
        row[TRANSLATIONS] = old[TRANSLATIONS] | {context.language: _merged(context.own_texts(old), texts)}
    if entity.derive:
        row |= entity.derive(row)
    _check_unique(store, entity, row)
    store.put(entity.name, change.key, row)


def _in_column(field: Field, value: Any) -> Any:
    """What the validator lets through may still be too much for its column."""
    if value is None:
        return None
    if field.column_length and len(value) > field.column_length:
        raise database_error("22001", 1406, f"Data too long for column '{_column(field.name)}' at row 1")
    too_large = field.places is not None and abs(value) >= 10 ** (_DECIMAL_DIGITS - field.places)
    if too_large or (field.kind == "int" and value not in _INTEGERS):
        raise database_error("22003", 1264, f"Out of range value for column '{_column(field.name)}' at row 1")
    if field.places is not None and value != round(value, field.places):
        return value.quantize(Decimal(10) ** -field.places, ROUND_HALF_UP)
    return value


def _column(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()


def _empty_row(store: Store, entity: Entity) -> Record:
    row: Record = dict.fromkeys(entity.fields) | {TRANSLATIONS: {}}
    if "autoIncrement" in row:
        row["autoIncrement"] = store.count_up(entity.name)
    return row


def _merged(old: Record, values: Record) -> Record:
    row = old | values
    if old.get("customFields") and values.get("customFields"):
        row["customFields"] = old["customFields"] | values["customFields"]
    return row


def _check_unique(store: Store, entity: Entity, row: Record) -> None:
    if not entity.unique:
        return
    first, *others = entity.unique
    for other in store.where(entity.name, first, row[first]):
        if other["id"] != row["id"] and all(other[name] == row[name] for name in others):
            value, key = "-".join(row[name] for name in entity.unique), "__".join(map(_column, entity.unique))
            if entity.name == "product":
                detail = f'A product with the number "{value}" exists already.'
                raise ShopwareError(400, "CONTENT__DUPLICATE_PRODUCT_NUMBER", detail, number=value)
            raise database_error("23000", 1062, f"Duplicate entry '{value}' for key 'uniq.{key}'")


def _check_references(store: Store, change: Change) -> None:
    for name, target in change.entity.foreign_keys.items():
        key = change.values.get(name)
        if key is not None and key not in store.tables[target]:
            # A column is named after the table that it points to: groupId is customer_group_id.
            table, column = change.entity.name, _column(name)
            column = f"{target}_id" if f"{target}_id".endswith(column) else column
            link = f"CONSTRAINT `fk.{table}.{column}` FOREIGN KEY (`{column}`) REFERENCES `{target}` (`id`)"
            text = f"a foreign key constraint fails (`shopware`.`{table}`, {link})"
            raise database_error("23000", 1452, f"Cannot add or update a child row: {text}")
