"""What a kind of system implies for a step that writes to it, before any request is made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from waybill.config.structure import RecordType
from waybill.connectors.protocols import Answer


@dataclass(frozen=True)
class Conventions:
    """The defaults are a plain REST API's. A step's own options win over all of these."""

    entity: str = ""  # where `find` looks; empty: at the step's path
    record_type: RecordType | None = None  # of the document, where the field structure knows it
    key_fields: tuple[str, ...] = ()  # of the target's records
    create_method: str | None = None  # None: PUT where the path has {{key}}, else POST
    update_method: str = "PUT"
    address: Callable[[str], str] | None = None  # a record's path by its key; None: the step's path/key
    key_in_answer: Callable[[Answer], Any] | None = None
    created_once: bool = False  # never updated unless the step says how
    drafts: str = ""  # where a created record waits for approval, if it can
    upserts: bool = False  # a create is safe to repeat, and updates the record if it is there
    atomic_bulk: bool = False  # a bulk request is taken whole or not at all
    needs_earlier: bool = False  # the connector wants the documents that were sent before
    own_lists: frozenset[tuple[str, ...]] = frozenset()  # the lists whose rows the step itself creates
    is_void: Callable[[Any], bool] = lambda _: False  # a record that `find` passes over
    action: bool = False  # the step calls an action, such as Orders(1)/Cancel, and creates no record
    problem: str | None = None  # why the step cannot work, then "; " and a fix
