"""A kind of connector: all that Waybill knows of a kind of system, as one registered object."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any, Generic, TypeVar, cast

from waybill.config.conditions import Conditions
from waybill.config.connections import Connection
from waybill.config.errors import WaybillError
from waybill.config.findings import Place
from waybill.config.registry import OWN, Filled, registered
from waybill.config.route import Source, Step
from waybill.config.structure import RecordType, Structure
from waybill.config.systems import without_secret_segments
from waybill.connectors.listings import Listing
from waybill.connectors.notices import Notice
from waybill.connectors.protocols import Connector, Conventions, Feed, Problem, Procedures
from waybill.connectors.read_back import ReadBack
from waybill.connectors.references import Referenced

C = TypeVar("C", bound=Connection)


class Kind(Generic[C]):
    """Only `settings` and `open` must be given.

    Validation loads the kind too, so whatever is slow to import belongs inside `open`.
    """

    settings: type[C]  # its `type` is a Literal of the entry point's name

    structure_from = ""  # where its connector gets a field structure; empty if there is none
    is_erp = False  # a route to it is an import, and additional data is read from it
    creation_dates: tuple[str, ...] = ()  # the fields that date a record which has never been changed
    change_dates: tuple[str, ...] = ()  # those that date its last change
    document_dates: tuple[str, ...] = ()  # those that put a document into an accounting period
    total_fields: tuple[str, ...] = ()  # of these, the first that is not 0 is what a document comes to
    currency_field = ""
    watches_rows = False  # a change filter may compare a date in the rows of a list
    false_utc = False  # it puts a Z behind its local time
    types_paths = False  # a filter's path can only be followed with the field structure
    shapes_requests = False  # a route may use `graphql`, and a bulk's `wrap` and `results`
    takes_options = False  # a source and a step may have `options`, which the kind checks
    signature_header = ""  # in which its hooks carry their HMAC
    handshake_header = ""  # of a GET that tries a hook's address; its value is echoed as "Challenge"

    def open(self, name: str, connection: C, root: Path) -> Connector:
        """Called in a running event loop, with the secrets filled in. It does not connect yet."""
        raise NotImplementedError

    # Which system a connection reaches

    def system(self, filled: Filled) -> str:
        """The same whoever logs in. A route's state belongs to it. It is stored, so it holds no secret."""
        company = self.company(filled)
        return without_secret_segments(filled("url")) + (f" (company {company})" if company else "")

    def company(self, filled: Filled) -> str | None:
        """Where one address serves several."""
        return None

    # Findings, without secrets or network

    def check(self, connection: C, place: Place) -> None:
        pass

    def check_source(self, source: Source, place: Place) -> None:
        pass

    def check_step(self, step: Step, place: Place) -> None:
        pass

    # Reading

    def endpoint(self, text: str) -> str:
        """As a query names it."""
        return text

    def label(self, endpoint: str, record_type: RecordType | None) -> str:
        """The default of a source's `label`. Empty where people know a record by its key alone."""
        return ""

    def listing(self, source: Source) -> Listing | None:
        """For a list that comes in parts of untyped text."""
        return None

    def is_saved_query(self, endpoint: str) -> bool:
        """Such a list has no field structure, and the system cannot narrow it."""
        return False

    def fetch_path(self, endpoint: str, record_type: RecordType) -> str:
        """The path of one record, with its key's fields as placeholders."""
        return record_type.fetch_one

    def has_delta_token(self, connection: C) -> bool:
        return False

    # Writing

    def conventions(self, step: Step, structure: Structure | None) -> Conventions:
        return Conventions()

    def is_document(self, step: Step) -> bool:
        """Such a step is the route's main one, unless another is marked."""
        return False

    def success(self, connection: C) -> Conditions:
        """What an answer must say, for the steps that name nothing themselves."""
        return []

    def read_back(self, step: Step, target: Conventions) -> ReadBack | str:
        """How `reconcile` reads what the step has written; or why it cannot."""
        return "its kind of connection cannot read back what it has written"

    # Events

    def takes_hooks(self, connection: C) -> bool:
        return False

    def notices(self, entry: dict[str, Any]) -> list[Notice] | None:
        """What an object in a hook's body says. None if it is not of this kind's shape."""
        return None

    def reports_events(self, name: str) -> bool:
        """Whether this object may."""
        return True

    def feeds(self, connection: C) -> Mapping[str, Callable[[], Feed]]:
        """What the service keeps going, by name. Custom procedures report through the one called `outbox`."""
        return {}

    def procedures(self, database: str) -> Procedures | None:
        return None

    # `waybill check`

    def referenced_by(self, field: str, owner: RecordType | None, structure: Structure) -> Referenced | None:
        """The records that this field's values name, so that a value table can be compared with them."""
        return None

    async def diagnose(self, name: str, connection: C, root: Path, error: WaybillError) -> Problem | None:
        """What stands between Waybill and the system. None where `error` says it best."""
        return None


_UNKNOWN = Kind[Any]()


def kind_of(connection: Connection | None) -> Kind[Any]:
    """None stands for a connection that is missing or has mistakes, which have their own findings."""
    return cast(Kind[Any], registered(connection.type)) if connection else _UNKNOWN


def hook_senders(connection: Connection | None) -> list[Kind[Any]]:
    """Its own kind first. The others count too, because any system can also be connected as a plain API."""
    return list(dict.fromkeys([kind_of(connection), *(cast(Kind[Any], registered(name)) for name in OWN)]))


def open_connector(name: str, connection: Connection, root: Path) -> Connector:
    return kind_of(connection).open(name, connection, root)


def prepare_to_connect() -> None:
    """Importing aiohttp reads the system's certificates, which leaves the GIL to other work for 50 ms."""
    Thread(target=import_module, args=["aiohttp"], name="waybill-import").start()
