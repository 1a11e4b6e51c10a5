"""Turns payloads into checked changes. Nothing is stored until all of them are known to be valid."""

from collections.abc import Mapping
from typing import Any, Literal

from waybill.sandbox.shopware.commit import Change, Outcome, commit
from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import CONSTRAINT, ShopwareError, Violation, Violations
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE, id_of
from waybill.sandbox.shopware.model import Association, Entity, Field
from waybill.sandbox.shopware.values import blank, checked_id, stamp, stored_value, wrong_type
from waybill.sandbox.wire import Record

Intent = Literal["create", "update", "upsert"]
_COMMANDS = {"create": "InsertCommand", "update": "UpdateCommand"}


class Writer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store
        self._now = stamp(context.store.now())
        self._changes: list[Change] = []
        self._deletions: list[tuple[Entity, str]] = []
        self._created: dict[tuple[str, str], Record] = {}
        self._errors: list[ShopwareError] = []

    def write(self, entity: Entity, payload: Any, pointer: str = "/0", intent: Intent = "upsert") -> str:
        """Plans a row and all that is nested in it, and returns its id."""
        return self._plan(entity, payload, pointer, intent, {})

    def delete(self, entity: Entity, payload: Any, pointer: str = "/0") -> None:
        self._context.require(entity, "delete")
        payload = _with_link_id(entity, payload)
        try:
            if not isinstance(payload, dict) or payload.get("id") is None:
                raise blank(f"{pointer}/id")
            self._deletions.append((entity, checked_id(payload["id"], f"{pointer}/id")))
        except ShopwareError as error:
            self._errors.append(error)

    def commit(self) -> Outcome:
        if self._errors:
            raise Violations(self._errors)
        return commit(self._context, self._deletions, self._changes)

    def _plan(
        self, entity: Entity, payload: Any, pointer: str, intent: Intent, outer_ids: Mapping[str, str]
    ) -> str:
        payload = _with_link_id(entity, payload)
        try:
            key = self._identify(payload, pointer)
        except ShopwareError as error:
            self._errors.append(error)
            return self._store.new_id()  # stands in, so that the outer row reports no second error
        existing = self._store.tables[entity.name].get(key) or self._created.get((entity.name, key))
        self._check_intent(entity, key, intent, exists=existing is not None)
        if self._context.reject and (reason := self._context.reject(entity.name, payload)):
            self._errors.append(Violation(CONSTRAINT, reason, pointer))

        sent = payload | {"id": key}
        inner_ids = {**outer_ids, entity.name: key}
        nested = [each for name, each in entity.associations.items() if payload.get(name) is not None]
        for association in nested:
            if association.local_field != "id":
                target, place = ENTITIES[association.entity], f"{pointer}/{association.name}"
                row = payload[association.name]
                sent[association.local_field] = self._plan(target, row, place, "upsert", inner_ids)

        if existing is None:
            values = self._values(entity, self._initial(entity, sent, outer_ids) | sent, pointer, None)
            values = self._created[entity.name, key] = values | {"updatedAt": None}
        else:
            values = self._values(entity, sent, pointer, existing) | {"updatedAt": self._now}
        self._changes.append(Change(entity, key, values, creates=existing is None))

        for association in nested:
            if association.local_field == "id":
                self._plan_children(association, payload[association.name], key, pointer, inner_ids)
        return key

    def _identify(self, payload: Any, pointer: str) -> str:
        if not isinstance(payload, dict):
            raise wrong_type("object", payload, pointer)
        if payload.get("id") is None:
            return self._store.new_id()
        return checked_id(payload["id"], f"{pointer}/id")

    def _check_intent(self, entity: Entity, key: str, intent: Intent, exists: bool) -> None:
        operation = "update" if exists else "create"
        if intent not in ("upsert", operation):
            state = "exists already" if exists else "does not exist"
            detail = f'Cannot {intent} the {entity.name} "{key}": it {state}.'
            classes = {"expectedClass": _COMMANDS[intent], "actualClass": _COMMANDS[operation]}
            code = "FRAMEWORK__WRITE_TYPE_INTEND_ERROR"
            raise ShopwareError(400, code, detail, definition=entity.name, **classes)
        self._context.require(entity, operation)

    def _plan_children(
        self, association: Association, sent: Any, key: str, pointer: str, outer_ids: Mapping[str, str]
    ) -> None:
        pointer = f"{pointer}/{association.name}"
        if not association.to_many:
            children = {pointer: sent}
        elif isinstance(sent, list):
            children = {f"{pointer}/{index}": child for index, child in enumerate(sent)}
        else:
            self._errors.append(wrong_type("list", sent, pointer))
            return
        for place, child in children.items():
            if mapping := association.mapping:
                other = self._plan(ENTITIES[association.entity], child, place, "upsert", outer_ids)
                self._plan(mapping, dict(zip(mapping.pair, (key, other), strict=True)), place, "upsert", {})
                continue
            owned = child | {association.reference_field: key} if isinstance(child, dict) else child
            self._plan(ENTITIES[association.entity], owned, place, "upsert", outer_ids)

    def _initial(self, entity: Entity, sent: Record, outer_ids: Mapping[str, str]) -> Record:
        """What a new row holds where the payload is silent."""
        initial = {
            name: None if field.inherited and sent.get("parentId") else field.default
            for name, field in entity.fields.items()
            if not field.protected
        }
        for name, target in entity.foreign_keys.items():
            if target in outer_ids and entity.fields[name].required:
                initial[name] = outer_ids[target]
        return initial | {"createdAt": self._now}

    def _values(self, entity: Entity, sent: Record, pointer: str, existing: Record | None) -> Record:
        is_variant = bool(((existing or {}) | sent).get("parentId"))
        values = {}
        for name, value in sent.items():
            field = entity.fields.get(name)
            if field is None:  # dropped without a word, as in Shopware
                continue
            try:
                values[name] = self._value(field, value, self._place(field, pointer), existing, is_variant)
            except ShopwareError as error:
                if error.status == 500:  # an exception that the validator does not catch
                    raise
                self._errors.append(error)
        return values

    def _place(self, field: Field, pointer: str) -> str:
        translation = f"/translations/{self._context.language}" if field.translated else ""
        return f"{pointer}{translation}/{field.name}"

    def _value(self, field: Field, sent: Any, pointer: str, existing: Record | None, is_variant: bool) -> Any:
        if field.protected:
            raise Violation(CONSTRAINT, "This field is write-protected.", pointer)
        if field.name == "stateId" and existing is not None and sent != existing.get("stateId"):
            raise Violation(CONSTRAINT, "A state changes only through a transition.", pointer)
        value = stored_value(field, sent, pointer)
        if value is None and field.required:
            in_other_language = field.translated and self._context.language != SYSTEM_LANGUAGE
            falls_back = (field.inherited and is_variant) or (in_other_language and existing is not None)
            if not falls_back:
                raise blank(pointer)
        return value


def _with_link_id(entity: Entity, payload: Any) -> Any:
    if not (entity.pair and isinstance(payload, dict)):
        return payload
    return payload | {"id": id_of(" ".join(str(payload.get(name)) for name in entity.pair))}
