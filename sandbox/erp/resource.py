"""Answers one request for an entity set, its count or one of its records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha1
from itertools import islice

import msgspec

from waybill.sandbox.erp.conditions import EVERYTHING, Column, equal_to
from waybill.sandbox.erp.database import Database
from waybill.sandbox.erp.dialect import V1, Dialect, Renderer
from waybill.sandbox.erp.errors import ErpError, no_matching_record, unsupported_action
from waybill.sandbox.erp.filters import parse_filter
from waybill.sandbox.erp.keys import format_key, parse_key
from waybill.sandbox.erp.model import Key, Navigation, Structure
from waybill.sandbox.erp.options import Options
from waybill.sandbox.erp.schema import ENTITY_SETS, NOTIFICATIONS, navigations
from waybill.sandbox.erp.table import Order
from waybill.sandbox.erp.writer import Writer
from waybill.sandbox.wire import Record, Reply, Request

DEFAULT_PAGE_SIZE = 20


def json_object(request: Request) -> Record:
    try:
        content = request.json()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise ErpError(400, -1000, "The request body is not a JSON object")
    return content


def page_size(request: Request, most: int | None) -> int:
    """0 turns paging off."""
    asked = _preferred_size(request) or request.headers.get("B1S-PageSize", "")
    size = int(asked) if re.fullmatch(r"[0-9]{1,10}", asked) else DEFAULT_PAGE_SIZE
    return size if most is None else min(size or most, most)


def _preferred_size(request: Request) -> str | None:
    preferred = re.search(r"odata\.maxpagesize=([0-9]{1,10})", request.headers.get("Prefer", ""))
    return preferred[1] if preferred else None


def _etag(version: int) -> str:
    return f'W/"{sha1(str(version).encode(), usedforsecurity=False).hexdigest().upper()}"'


@dataclass
class Resource:
    database: Database
    writer: Writer
    entity_set: str
    request: Request
    dialect: Dialect
    root: str  # the URL of the service
    max_page_size: int | None

    def answer(self, key_text: str | None, counting: bool) -> Reply:
        key = None if key_text is None else parse_key(key_text, self._structure)
        if self.request.method == "GET":
            options = Options(self.request.query, self._structure, self.dialect)
            if key is not None:
                return self._one(key, options)
            return self._count(options) if counting else self._page(options)
        if counting or self.entity_set in ("Drafts", NOTIFICATIONS):
            raise unsupported_action()
        match self.request.method, key:
            case "POST", None:
                return self._create()
            case "PATCH" | "DELETE", tuple():
                return self._change(key)
        raise unsupported_action()

    def act(self, key_text: str, action: str) -> Reply:
        record = self._unchanged(parse_key(key_text, self._structure))
        self.writer.finish(self.entity_set, record, cancel=action == "Cancel")
        return Reply(204)

    @property
    def replaces_collections(self) -> bool:
        return self._is_on("B1S-ReplaceCollectionsOnPatch")

    @property
    def _structure(self) -> Structure:
        return ENTITY_SETS[self.entity_set]

    @property
    def _case_sensitive(self) -> bool:
        return self.database.case_sensitive and not self._is_on("B1S-CaseInsensitive")

    def _is_on(self, header: str) -> bool:
        return self.request.headers.get(header, "").lower() == "true"

    def _matching(self, options: Options, order: Order = ()) -> Iterator[Record]:
        condition = EVERYTHING
        if options.filter is not None:
            condition = parse_filter(options.filter, self._structure, self._case_sensitive)
        return self.database.tables[self.entity_set].find(condition, order, self._case_sensitive)

    def _total(self, options: Options) -> int:
        return sum(1 for _ in self._matching(options))

    def _count(self, options: Options) -> Reply:
        return Reply(200, str(self._total(options)).encode(), [("Content-Type", "text/plain;charset=utf-8")])

    def _page(self, options: Options) -> Reply:
        size, preferred = page_size(self.request, self.max_page_size), _preferred_size(self.request)
        limit = min((each for each in (size or None, options.top) if each is not None), default=None)
        rows = islice(islice(self._matching(options, options.order()), options.skip, None), limit)
        page = list(map(self._renderer(options), rows))

        prefix = self.dialect.annotation_prefix
        content: Record = {self.dialect.context: f"{self.root}/$metadata#{self.entity_set}"}
        if options.counts_inline():
            total = self._total(options)
            content[f"{prefix}count"] = str(total) if self.dialect is V1 else total
        content["value"] = page
        # The server does not look ahead: a full last page links to an empty one.
        if size and len(page) == size and options.top != size:
            content[f"{prefix}nextLink"] = f"{self.entity_set}?{options.after(size)}"
        reply = self.dialect.reply(200, content)
        return reply.with_header("Preference-Applied", f"odata.maxpagesize={size}") if preferred else reply

    def _one(self, key: Key, options: Options) -> Reply:
        record = self.database.tables[self.entity_set].get(key, self._case_sensitive)
        if record is None:
            raise no_matching_record()
        return self._entity(200, record, options)

    def _entity(self, status: int, record: Record, options: Options) -> Reply:
        context = f"{self.root}/$metadata#{self.entity_set}/{'@Element' if self.dialect is V1 else '$entity'}"
        reply = self.dialect.reply(status, {self.dialect.context: context, **self._renderer(options)(record)})
        if "DataVersion" in record and options.selected is None:
            reply.with_header("ETag", _etag(record["DataVersion"]))
        return reply

    def _renderer(self, options: Options) -> Renderer:
        render = self.dialect.renderer(self._structure, options.selected)
        known = navigations(self._structure)
        expansions = [
            (name, known[name], self.dialect.renderer(ENTITY_SETS[known[name].target], selected))
            for name, selected in options.expansions().items()
        ]
        etag_name = f"{self.dialect.annotation_prefix}etag"

        def render_with_links(record: Record) -> Record:
            rendered = render(record)
            for name, navigation, render_linked in expansions:
                linked = map(render_linked, self._linked(record, navigation))
                rendered[name] = list(linked) if navigation.many else next(linked, None)
            if "DataVersion" not in record:
                return rendered
            # Under $select the real server always gives the tag of version 1.
            return {etag_name: _etag(record["DataVersion"] if options.selected is None else 1), **rendered}

        return render_with_links

    def _linked(self, record: Record, navigation: Navigation) -> Iterator[Record]:
        table = self.database.tables[navigation.target]
        column = Column(table.structure, navigation.target_property, self._case_sensitive)
        return table.find(equal_to(column, record[navigation.own_property]), (), self._case_sensitive)

    def _create(self) -> Reply:
        stored_in, record = self.writer.create(self.entity_set, json_object(self.request))
        key = format_key(self.database.tables[stored_in].key_of(record), self._structure)
        if stored_in != self.entity_set:  # the server looks for the document that it has just made a draft
            reply = self.dialect.refusal(no_matching_record())
        elif "return-no-content" in self.request.headers.get("Prefer", ""):
            reply = Reply(204).with_header("Preference-Applied", "return-no-content")
        else:
            reply = self._entity(201, record, Options("", self._structure, self.dialect))
        return reply.with_header("Location", f"{self.root}/{stored_in}({key})")

    def _unchanged(self, key: Key) -> Record:
        record = self.database.existing(self.entity_set, key)
        expected = self.request.headers.get("If-Match", "*")
        if "DataVersion" in record and expected not in ("*", _etag(record["DataVersion"])):
            raise ErpError(412, -2039, "Another user or another operation modified data (ODBC -2039)")
        return record

    def _change(self, key: Key) -> Reply:
        record = self._unchanged(key)
        if self.request.method == "DELETE":
            self.writer.delete(self.entity_set, record)
        else:
            sent = json_object(self.request)
            self.writer.patch(self.entity_set, record, sent, replace=self.replaces_collections)
        return Reply(204)
