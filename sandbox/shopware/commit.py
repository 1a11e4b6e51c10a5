"""Stores checked changes in one transaction, under the database's own constraints."""

from dataclasses import dataclass, field

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import references_to
from waybill.sandbox.shopware.errors import DuplicateKey, ShopwareError
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE
from waybill.sandbox.shopware.model import Entity
from waybill.sandbox.shopware.store import TRANSLATIONS, Store
from waybill.sandbox.wire import Record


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
        # Last, because a row may point to one further down in the same call.
        for change in outcome.changes:
            _check_references(store, change)
    return outcome


def _delete(store: Store, entity: str, key: str, outcome: Outcome) -> None:
    if key not in store.tables[entity]:
        return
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
    if change.creates or context.language == SYSTEM_LANGUAGE:
        row = _merged(old, change.values)
    else:
        texts = {name: value for name, value in change.values.items() if name in entity.translated}
        row = _merged(old, {name: value for name, value in change.values.items() if name not in texts})
        row[TRANSLATIONS] = old[TRANSLATIONS] | {context.language: _merged(context.own_texts(old), texts)}
    if entity.derive:
        row |= entity.derive(row)
    _check_unique(store, entity, row)
    store.put(entity.name, change.key, row)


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
            value = "-".join(row[name] for name in entity.unique)
            raise DuplicateKey(entity.name, "__".join(entity.unique), value)


def _check_references(store: Store, change: Change) -> None:
    for name, target in change.entity.foreign_keys.items():
        key = change.values.get(name)
        if key is not None and key not in store.tables[target]:
            detail = f"SQLSTATE[23000]: 1452 A foreign key constraint fails (fk.{change.entity.name}.{name})"
            raise ShopwareError(500, "1452", detail)
