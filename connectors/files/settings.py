"""The options of a files connection, and of a source and a step that use one."""

import codecs
import io
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from waybill.config.connections import Connection, OptionalSecret
from waybill.config.model import Model, Text
from waybill.config.route import Names

Format = Literal["csv", "xlsx", "xml", "json", "jsonl"]


def _checked_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f'no encoding "{name}"; write utf-8, utf-16 or windows-1252') from None
    return codecs.lookup(name).name


def _checked_separator(text: str) -> str:
    if len(text) != 1 or text in '"\r\n':
        raise ValueError("a separator is one character; write it in quotes, or write tab")
    return text


def _checked_folder(path: str) -> str:
    if not all(re.fullmatch(r"[^.\\:*?][^\\:*?]*", part) for part in path.rstrip("/").split("/")):
        raise ValueError("this is no folder below the connection's url; write a name such as done")
    return path.rstrip("/")


Encoding = Annotated[Text, AfterValidator(_checked_encoding)]
Separator = Annotated[
    str, BeforeValidator(lambda text: "\t" if text == "tab" else text), AfterValidator(_checked_separator)
]
XmlName = Annotated[str, Field(pattern=r"^[^\W\d][\w.-]*$")]


class FilesConnection(Connection):
    type: Literal["files"]
    quiet: float = Field(5, ge=0, le=3600)  # seconds for which a file must not have changed
    # For SFTP.
    username: Text | None = None
    password: OptionalSecret = None
    private_key: OptionalSecret = None  # its text, or the path of its file
    passphrase: OptionalSecret = None
    fingerprint: Names = []  # of the host's key
    known_hosts: Text | None = None

    @property
    def is_sftp(self) -> bool:
        return self.url.lower().startswith("sftp://")


class SourceOptions(Model):
    format: Format | None = None  # None: by the extension
    encoding: Encoding = "utf-8"
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    sheet: Text | None = None
    optional: Names = []  # columns that a file may lack
    lines: Text | None = None  # rows with one key become one record, with a list of this name
    only_newest: bool = False
    marker: Annotated[str, Field(pattern=r"^\.\w+$")] | None = None  # the extension of a file that says so
    archive: Annotated[Text, AfterValidator(_checked_folder)] | None = None


class StepOptions(Model):
    format: Format | None = None
    encoding: Encoding = "utf-8"
    separator: Separator | None = None
    decimal: Literal[".", ","] = "."
    guard_formulas: bool = True
    root: XmlName = "records"
    element: XmlName = "record"
