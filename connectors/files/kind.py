"""`type: files`: its findings, and what a source's and a step's options mean."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from waybill.config.errors import ConfigError, LoginRefused, WaybillError
from waybill.config.findings import Place
from waybill.config.mappings import ListMapping, Mapping, Row
from waybill.config.model import Model, parse_model
from waybill.config.route import Source, Step
from waybill.config.secrets import REFERENCE
from waybill.config.structure import Structure
from waybill.connectors.files import limits
from waybill.connectors.files.layout import Column, Layout, Target
from waybill.connectors.files.names import format_of
from waybill.connectors.files.settings import FilesConnection, SourceOptions, StepOptions
from waybill.connectors.kinds import Kind
from waybill.connectors.listings import Listing
from waybill.connectors.protocols import Bulk, Connector, Conventions, Problem
from waybill.connectors.read_back import ReadBack
from waybill.mapping import parse_target, to_text
from waybill.mapping.numbers import read_separated
from waybill.mapping.targets import element_mappings, written_target
from waybill.mapping.values import is_number

M = TypeVar("M", bound=Model)

_SFTP_OPTIONS = ("username", "password", "private_key", "passphrase", "fingerprint", "known_hosts")
_HOST = re.compile(r"[\w-]{2,}[.:@][\w-]")
_NO_FORMAT = "the extension names no format", "end it with .csv, .xlsx, .xml, .json or .jsonl"


class Files(Kind[FilesConnection]):
    settings = FilesConnection
    takes_options = True

    def open(self, name: str, connection: FilesConnection, root: Path) -> Connector:
        from waybill.connectors.files.connector import FilesConnector

        # Only now is an address from a variable known. Taken for a folder, it would be made in the project.
        if problem := _address_problem(connection) or _foreign_path(connection.url):
            raise ConfigError(f"connections.{name}.url: {'; '.join(problem)}")
        return FilesConnector(name, connection, root)

    def check(self, connection: FilesConnection, place: Place) -> None:
        _refuse(connection, ["rate_limit"], place)
        if problem := _address_problem(connection):
            place.at("url").error(*problem)
        if connection.is_sftp:
            _check_sftp(connection, place)
        elif not problem and not REFERENCE.search(connection.url):
            _refuse(connection, _SFTP_OPTIONS, place, "only SFTP has this")

    def check_source(self, source: Source, place: Place) -> None:
        options = _options(SourceOptions, source.options, place.at("options"))
        if source.origin == "queue" and source.endpoint:
            place.at("origin").error("a folder is no queue", "to take each file once, set `options.archive`")
        _refuse(source, ["fetch_one", "record"], place)
        if not source.endpoint:
            return
        kind = options.format or format_of(source.endpoint)
        if source.endpoint.lower().endswith((".xls", ".ods")):
            place.at("endpoint").error("Waybill does not read this format", "have the file saved as .xlsx")
        elif not kind:
            place.at("endpoint").error(_NO_FORMAT[0], f"{_NO_FORMAT[1]}, or set `options.format`")
        if "%" in source.endpoint and re.search(r"(^|/)\.\.(/|$)|^/|\\", unquote(source.endpoint)):
            place.at("endpoint").error("a path stays below the connection's url", "write it without %")
        if re.search(r"[*?].*/", source.endpoint):
            place.at("endpoint").error("only the file's own name may hold * or ?", "name one folder")
        if kind and kind not in ("xml", "json"):
            _refuse(source, ["records"], place, "only XML and JSON have this")
        if kind and kind not in ("csv", "xlsx"):
            _refuse(options, ["lines", "optional", "decimal"], place.at("options"), "only a table has this")
        if options.archive and source.on_exit != "nothing":
            place.at("on_exit").error("every record would leave with its file", "remove it, or `archive`")
        if options.archive:
            _refuse(source, ["change_filter", "wait_until"], place, "what this holds back would be archived")
        if options.archive and options.only_newest:
            place.at("options", "only_newest").error("the older files would be read next", "remove one")

    def check_step(self, step: Step, place: Place) -> None:
        options = _options(StepOptions, step.options, place.at("options"))
        _refuse(step, ["find", "find_at", "bulk", "headers", "success", "update", "verify"], place)
        if step.method == "PATCH" or step.mode == "read":
            place.error("a step writes or deletes whole files", "remove its `method` or `mode`")
        if step.key and step.key.source not in ("mapping", "none"):
            place.at("key").error("a folder gives no key", "mark a row with `key: true`")
        if not (options.format or format_of(step.path)):
            place.at("path").error(_NO_FORMAT[0], f"{_NO_FORMAT[1]}, or set `options.format`")
        layout = _layout(step)
        if step.method == "DELETE" and layout.is_stamped:
            place.at("path").error("* is the present time, so no file would be deleted", "name the file")
        if layout.is_kept_list and not layout.key:
            place.at("mappings").error("a list that is kept up to date needs a key", "mark it `key: true`")
        lists = {within for within, _ in layout.columns if within}
        nested = any(isinstance(one, ListMapping) for one in element_mappings(step.mappings))
        if layout.is_table and (len(lists) > 1 or nested):
            place.at("mappings").error("a table holds one list, as its rows", "write XML or JSON instead")
        for title, count in Counter(layout.header).items() if layout.is_table else ():
            if count > 1:
                place.at("mappings").error(f'{count} columns would be called "{title}"', "rename one")

    def listing(self, source: Source) -> Listing:
        options = _options(SourceOptions, source.options, Place(""))
        return Listing(options, archives=options.archive is not None)

    def conventions(self, step: Step, structure: Structure | None) -> Conventions:
        layout = _layout(step)
        whole_run = Bulk(step.path, atomic=True, size=limits.RECORDS_WRITTEN, whole_run=True)
        in_place = not (layout.per_run or layout.replaces or step.method or layout.is_stamped)
        return Conventions(
            create_method="PUT" if layout.replaces and not layout.per_run else "POST",
            updates_in_place=in_place,
            needs_earlier=in_place,
            stages=True,
            keeps_list=layout.is_kept_list and bool(step.read_back),
            rendering=layout.options.model_dump_json(exclude_defaults=True) if layout.stays else "",
            bulk=whole_run if layout.per_run else None,
            options=layout,
        )

    def read_back(self, step: Step, target: Conventions) -> ReadBack | str:
        layout: Layout = target.options
        if not layout.stays:
            return "the partner collects its files, so one that is gone proves nothing"
        if layout.format == "xml":
            return "XML does not tell a list of one from a single value"

        def same(ours: Any, theirs: Any) -> bool:
            """A CSV holds only text, and its reader trims that."""
            if layout.format != "csv" or type(theirs) is not str or isinstance(ours, dict | list):
                return False
            if is_number(ours):
                return bool(ours == read_separated(theirs, layout.options.decimal, ""))
            return to_text(ours).strip() == theirs

        if layout.is_kept_list:
            return ReadBack("list", step.path, (".".join(layout.key),), same)
        return ReadBack("single", same=same)

    async def diagnose(
        self, name: str, connection: FilesConnection, root: Path, error: WaybillError
    ) -> Problem | None:
        if isinstance(error, LoginRefused):
            return None
        message, _, fix = str(error).partition("; ")
        return Problem("unreachable", message, fix or "check the connection's url, and this user's rights")


def _options(model: type[M], written: Any, place: Place) -> M:
    return (parse_model(model, written, place) if written is not None else None) or model()


def _refuse(block: Model, names: Sequence[str], place: Place, why: str = "files do not have this") -> None:
    for name in names:
        if getattr(block, name, None):
            place.at(name).error(why, "remove it")


def _address_problem(connection: FilesConnection) -> tuple[str, str] | None:
    url = connection.url
    if not connection.is_sftp:
        is_server = re.match(r"\w\w+://", url) or (connection.username and _HOST.match(url))
        return ("this is no folder", "write a path, or sftp://host/folder") if is_server else None
    if "@" in url.split("/")[2]:
        return "the address holds a login", "move it to `username` and `password`"
    try:
        address = urlsplit(url)
        usable = address.hostname and address.port != 0 and not (address.query or address.fragment)
    except ValueError:
        usable = False
    if not (usable or REFERENCE.search(url)):
        return "not an SFTP address", "write it as sftp://host:port/folder"
    return None


def _foreign_path(url: str) -> tuple[str, str] | None:
    if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|\\\\", url):
        return "this is a path of Windows", "mount the share, and write the path that it has on this machine"
    return None


def _check_sftp(connection: FilesConnection, place: Place) -> None:
    if not connection.username:
        place.error('"username" is missing', "add it")
    if not (connection.password or connection.private_key):
        place.error("there is nothing to log in with", "add `password` or `private_key`")
    if not (connection.fingerprint or connection.known_hosts):
        fix = "add `fingerprint`; `waybill check` shows the key that the server has"
        place.warn("no host key is trusted, so Waybill will not log in", fix)


def _layout(step: Step) -> Layout:
    options = _options(StepOptions, step.options, Place(""))
    key = next((row for row in step.mappings if isinstance(row, Row) and row.key), None)
    if step.path.lower().endswith(".tsv") and not options.separator:
        options = options.model_copy(update={"separator": "\t"})
    columns: dict[Column, type[date] | None] = {}
    for column, kind in _columns(step.mappings, ()):  # several rows may fill one
        columns[column] = kind if columns.get(column, kind) is kind else None
    return Layout(
        options.format or format_of(step.path) or "json",
        options,
        per_run="{{" not in step.path,
        replaces=step.idempotent or step.method in ("PUT", "DELETE"),
        is_stamped="*" in step.path,
        columns=list(columns),
        key=_target(key) if key else (),
        dates={at: kind for at, kind in enumerate(columns.values()) if kind},
    )


def _columns(mappings: Sequence[Mapping], within: Target) -> Iterator[tuple[Column, type[date] | None]]:
    for mapping in mappings:
        if not isinstance(mapping, ListMapping):
            yield (within, _target(mapping)), _date_made_by(mapping)
        else:
            yield from _columns(element_mappings([mapping]), _target(mapping))


def _date_made_by(row: Row) -> type[date] | None:
    """The route's word decides, never the look of a text."""
    match row.transform:
        case [*_, {"to_date": _} | {"format_date": "iso_date"}]:
            return date
        case [*_, {"to_datetime": _}]:
            return datetime
    return None


def _target(mapping: Mapping) -> Target:
    return parse_target(written_target(mapping), Place("")) or ()


KIND = Files()
