"""`_action/sync`: many operations, all or nothing."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from waybill.sandbox.shopware.commit import Outcome
from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import ShopwareError
from waybill.sandbox.shopware.filters import matching
from waybill.sandbox.shopware.ids import SYSTEM_LANGUAGE
from waybill.sandbox.shopware.writer import Writer
from waybill.sandbox.wire import Record

INDEXING_BEHAVIORS = (None, "use-queue-indexing", "disable-indexing")


def plan_sync(context: Context, body: Any, indexing_behavior: str | None) -> Writer:
    if indexing_behavior not in INDEXING_BEHAVIORS:
        raise _invalid(f'"{indexing_behavior}" is not an indexing behavior.')
    if not isinstance(body, dict | list):
        raise _invalid("The body must be an object or a list of operations.")
    writer = Writer(context)
    for key, operation in body.items() if isinstance(body, dict) else enumerate(body):
        if not isinstance(operation, dict):
            raise _invalid(f'The operation "{key}" is not an object.')
        _plan_operation(context, writer, str(operation.get("key", key)), operation)
    return writer


def sync_answer(outcome: Outcome) -> Record:
    return {
        "extensions": [],
        "data": _by_entity(
            ((change.entity.name, change.key) for change in outcome.changes), outcome.translated
        ),
        "deleted": _by_entity(outcome.deleted, outcome.translated),
        "notFound": _by_entity(outcome.not_found),
    }


def _plan_operation(context: Context, writer: Writer, key: str, operation: Record) -> None:
    entity, action = ENTITIES.get(str(operation.get("entity"))), operation.get("action")
    if entity is None or action not in ("upsert", "delete"):
        raise _invalid(f'The operation "{key}" needs a known entity and the action "upsert" or "delete".')
    payload = operation.get("payload")
    if action == "delete" and operation.get("criteria"):
        rows = list(context.store.tables[entity.name].values())
        payload = matching(context, entity, rows, operation["criteria"], f"/{key}/criteria")
    elif not payload or not isinstance(payload, list):
        raise _invalid(f'The operation "{key}" needs a list of rows as its payload.')
    plan = writer.write if action == "upsert" else writer.delete
    for index, row in enumerate(payload):
        plan(entity, row, f"/{key}/{index}")


def _by_entity(rows: Iterable[tuple[str, str]], translated: Collection[str] = ()) -> Record | list[str]:
    """`translated` are the ids of those whose translation is concerned too."""
    grouped: Record = {}
    for entity, key in sorted(set(rows)):  # sorted, as the answer promises nothing per input row
        grouped.setdefault(entity, []).append(key)
        if key in translated:
            owner = re.sub("_(.)", lambda letter: letter[1].upper(), entity)
            translation = {f"{owner}Id": key, "languageId": SYSTEM_LANGUAGE}
            grouped.setdefault(f"{entity}_translation", []).append(translation)
    return grouped or []  # PHP writes an empty map as a list


def _invalid(detail: str) -> ShopwareError:
    return ShopwareError(400, "FRAMEWORK__INVALID_SYNC_OPERATION", detail)
