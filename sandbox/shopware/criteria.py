"""The body of a search, checked."""

from dataclasses import dataclass
from typing import Any

import msgspec

from waybill.sandbox.shopware.context import Context
from waybill.sandbox.shopware.entities import ENTITIES
from waybill.sandbox.shopware.errors import ShopwareError, bad_request
from waybill.sandbox.shopware.filters import matching
from waybill.sandbox.shopware.model import Entity
from waybill.sandbox.shopware.paths import Path, parse_path
from waybill.sandbox.shopware.values import checked_id

MAX_LIMIT = 500
_COUNT_MODES = {"1": "exact", "exact": "exact", "2": "next-pages", "next-pages": "next-pages"}


class _Sorting(msgspec.Struct, rename="camel"):
    field: str
    order: Any = None
    natural_sorting: bool = False


class Aggregation(msgspec.Struct):
    name: str
    type: str
    field: str


class _Body(msgspec.Struct, rename="kebab"):
    ids: list[str] | str | None = None
    filter: Any = []
    post_filter: Any = []
    term: str | None = None
    sort: list[_Sorting] | str = []
    limit: int | None = None
    page: int = 1
    total_count_mode: int | str = 0
    associations: dict[str, Any] | list[Any] = {}
    includes: dict[str, list[str]] = {}
    fields: list[str] = []
    aggregations: list[Aggregation] = []


@dataclass(frozen=True, slots=True)
class SortKey:
    path: Path
    descending: bool
    natural: bool


class Criteria:
    def __init__(self, context: Context, entity: Entity, sent: Any, max_limit: int | None) -> None:
        context.require(entity, "read")
        try:
            body = msgspec.convert(sent or {}, _Body, strict=False)
        except msgspec.ValidationError as error:
            raise bad_request(f"The criteria are malformed: {error}") from None
        self.entity = entity
        ids = body.ids.split("|") if isinstance(body.ids, str) else body.ids
        self.ids = [checked_id(key, "/ids") for key in ids or ()]
        self.filter, self.post_filter, self.term = body.filter, body.post_filter, body.term
        # Tried on no rows, so that a mistake shows even in an association that is empty.
        matching(context, entity, [], self.filter, "/filter")
        self.sort = [
            SortKey(
                parse_path(context, entity, each.field),
                str(each.order).lower() == "desc",
                each.natural_sorting,
            )
            for each in _sortings(body.sort)
        ]
        _check_paging(body, max_limit)
        self.limit = body.limit or max_limit
        self.offset = (body.page - 1) * (body.limit or 0)  # so a page without a limit is the first
        self.count_mode = _COUNT_MODES.get(str(body.total_count_mode), "none")
        self.associations = _associations(context, entity, body.associations)
        self.includes = body.includes | ({entity.name: ["id", *body.fields]} if body.fields else {})
        self.aggregations = body.aggregations


def _sortings(sent: list[_Sorting] | str) -> list[_Sorting]:
    if isinstance(sent, list):
        return sent
    return [_Sorting(name.lstrip("-"), "desc" if name[0] == "-" else "") for name in sent.split(",") if name]


def _check_paging(body: _Body, max_limit: int | None) -> None:
    if body.page < 1:
        raise ShopwareError(400, "FRAMEWORK__INVALID_PAGE_QUERY", "The page must be positive.", "/page")
    if body.limit is not None and body.limit < 1:
        raise ShopwareError(400, "FRAMEWORK__INVALID_LIMIT_QUERY", "The limit must be positive.", "/limit")
    if body.limit and max_limit and body.limit > max_limit:
        detail = f"The limit may be {max_limit} at most, not {body.limit}."
        limits = {"maxLimit": max_limit, "limit": body.limit}
        raise ShopwareError(400, "FRAMEWORK__QUERY_LIMIT_EXCEEDED", detail, "/limit", **limits)


def _associations(context: Context, entity: Entity, sent: dict[str, Any] | list[Any]) -> dict[str, Criteria]:
    # PHP reads a list as a map from positions, so a list of names asks for an association "0".
    named = sent if isinstance(sent, dict) else {str(index): each for index, each in enumerate(sent)}
    associations = {}
    for name, nested in named.items():
        if name not in entity.associations:
            detail = f'The entity "{entity.name}" has no association "{name}".'
            raise ShopwareError(400, "FRAMEWORK__ASSOCIATION_NOT_FOUND", detail)
        associations[name] = Criteria(context, ENTITIES[entity.associations[name].entity], nested, None)
    return associations
