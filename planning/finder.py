"""A step's `find`: how our record is recognised in the target."""

from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

from waybill.config.errors import RecordRejected
from waybill.config.findings import Place
from waybill.config.route import Step
from waybill.config.structure import Structure
from waybill.connectors.protocols import Connector, Conventions
from waybill.mapping import MappingFailed, Message, Scope, is_empty
from waybill.planning.lookup import Arguments, Found, Lookup, operand_of, their_scope
from waybill.planning.narrowing import own_name
from waybill.planning.templates import PathTemplate


class Search(NamedTuple):
    path: str
    arguments: Arguments
    recognises_ours: bool  # only then does a miss after a lost answer prove that it did not arrive


class Finder:
    def __init__(
        self, step: Step, target: Conventions, structure: Structure | None, scope: Scope, place: Place
    ) -> None:
        self._is_void, self._drafts, self._is_pending = target.is_void, target.drafts, target.is_pending
        self._only_reads = step.mode == "read"
        self._read_later = partial(scope.reads.below, "Steps", step.id)
        self._path = PathTemplate(
            step.find_at or target.entity or _collection(step.path), scope, place.at("find_at")
        )
        theirs = their_scope(structure, target.record_type, scope, "Steps")
        theirs.reads.whole_payload = True  # the record becomes the step's response
        self._lookup = Lookup(self._path.text, step.find, theirs, place.at("find"), key=target.key_fields)
        self._operands = self._lookup.operands(scope)
        self._in_any_case = self._lookup.in_any_case()
        self.has_index = self._lookup.index is not None  # one field's value narrows the candidates
        # Where every search reads the same whole list: its path.
        self.whole_list = None if target.entity or self._path.names else self._path.fixed_part
        if not self._operands:
            place.at("find").error("every record would find the same one", "compare a field with {from: ...}")
        if step.find_at and target.entity:
            place.at("find_at").error("Waybill builds the query for this kind of system", "remove it")

    def search(self, message: Message, document: Any, key: str | None) -> Search:
        arguments = [read(message) for read in self._operands]
        for value, (operand, _) in zip(arguments, self._lookup.references, strict=True):
            if is_empty(value):
                raise MappingFailed(f"find cannot name the record, because {operand.path} is empty")
        # A target may trim the spaces around a value, and it would then not be found.
        padded = any(isinstance(value, str) and value != value.strip() for value in arguments)
        return Search(
            self._path.render(message, key), arguments, not padded and self._lookup.names(document, arguments)
        )

    def would_find(self, search: Search, document: Any) -> bool:
        try:
            return self._in_any_case.names(document, search.arguments)
        except MappingFailed:  # another step's document, of another shape
            return False

    async def hits_of_each(self, connector: Connector, searches: Sequence[Search]) -> list[Found]:
        """They have the same path, and share their requests."""
        wanted, later = [search.arguments for search in searches], self._read_later()
        # The response of a read is not stored, so it need hold no more than later steps read.
        found = await self._in_any_case.find_all_now(
            connector, searches[0].path, wanted, listed, later, sparse=self._only_reads
        )
        return [
            [row for row in rows if not self._is_void(row)] if isinstance(rows, list) else rows
            for rows in found
        ]

    async def hits(self, connector: Connector, search: Search) -> list[Any]:
        (found,) = await self.hits_of_each(connector, [search])
        if isinstance(found, MappingFailed):
            raise found
        return found

    async def all_hits(
        self, connector: Connector, searches: Sequence[Search], trails: frozenset[tuple[str, ...]]
    ) -> list[Found]:
        """For searches at one path, in few requests. With the cancelled ones."""
        wanted, trails = [search.arguments for search in searches], trails | self._read_later()
        return await self._lookup.find_all_now(connector, searches[0].path, wanted, listed, trails)

    def index_of(self, search: Search) -> Any:
        return self._lookup.indexed(self._lookup.index and operand_of(self._lookup.index, search.arguments))

    def index_in(self, record: Any) -> Any:
        """The same as `index_of` each search that leads to it."""
        return self._lookup.indexed(self._lookup.index and record.get(own_name(self._lookup.index.field)))

    def among(self, search: Search, records: list[Any]) -> list[Any]:
        return [record for record in records if self._lookup.matches(record, search.arguments)]

    def is_exact(self, search: Search, hit: Any) -> bool:
        """Or else it differs in letter case, and `find` does not say whether that matters."""
        return self._lookup.names(hit, search.arguments)

    async def lookalikes(
        self, connector: Connector, search: Search, *, cancelled_too: bool = False
    ) -> list[Any]:
        """Records with our values that fail a constant of `find`. Our own create may be one of them."""
        rows = await self._with_our_values(connector, search.path, search)
        return [row for row in rows if cancelled_too or not self._is_void(row)]

    async def drafts(self, connector: Connector, search: Search) -> list[Any]:
        """Under an approval procedure, a document that we created waits among the drafts."""
        try:
            rows = await self._with_our_values(connector, self._drafts, search) if self._drafts else []
        except RecordRejected as error:
            if error.answer and error.answer[0] == HTTPStatus.FORBIDDEN:  # ours may be among them
                raise
            return []  # this kind of document has none
        return [row for row in rows if self._is_pending(row)]

    async def _with_our_values(self, connector: Connector, path: str, search: Search) -> list[Any]:
        return await self._lookup.relaxed().find_now(connector, path, search.arguments, listed, frozenset())


def _collection(path: str) -> str:
    return path.partition("?")[0].removesuffix("{{key}}").rstrip("/")


def listed(answer: Any) -> Any:
    """The answer itself, or the one list in it."""
    members = answer.values() if isinstance(answer, dict) else ()
    lists = [value for value in members if isinstance(value, list)]
    return lists[0] if len(lists) == 1 else answer
