"""From a route's percent-encoded path to a file's name. No value can leave the folder or hide a file."""

import posixpath
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

from waybill.connectors.files.settings import Format

FORMATS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    ".json": "json",
    ".xml": "xml",
}

# Also what Windows forbids, since the partner may use it.
_UNSAFE = re.compile(r'[/\\:*?"<>|%\x00-\x1f\x7f]|\A[. ~]|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)", re.IGNORECASE)
_IN_THE_MAKING = re.compile(r"\A[.~]|\.(part|partial|filepart|tmp|temp|crdownload)\Z", re.IGNORECASE)
_STAMPED = re.compile(r"\d{8}-\d{6}-\d{6}_")
_last_stamp = datetime.fromtimestamp(0, UTC)


def format_of(path: str) -> Format | None:
    return FORMATS.get(posixpath.splitext(path)[1].lower())


def stamp() -> str:
    """Each is later than the one before, though Windows' clock moves on only every 16 ms."""
    global _last_stamp
    _last_stamp = max(datetime.now(UTC), _last_stamp + timedelta(microseconds=1))
    return f"{_last_stamp:%Y%m%d-%H%M%S-%f}"


def file_name(path: str) -> str:
    """A star in the route's own text becomes the time. One in a value arrives encoded."""
    return "/".join(map(_safe, map(unquote, path.replace("*", stamp()).split("/"))))


def _safe(name: str) -> str:
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)
    return f"%{ord(name[0]):02X}{name[1:]}" if _DEVICE.match(name) else name


def archived_name(name: str) -> str:
    return f"{stamp()}_{name}"


def name_before_archiving(name: str) -> str:
    return name[found.end() :] if (found := _STAMPED.match(name)) else ""


class Pattern:
    """`*` and `?` in the last part, which matches in any letter case."""

    def __init__(self, endpoint: str) -> None:
        self.text = unquote(endpoint)
        self.folder, name = posixpath.split(self.text)
        self.is_one_file = not re.search(r"[*?]", name)
        pattern = re.escape(name).replace(r"\*", ".*").replace(r"\?", ".")
        self._name = re.compile(pattern, re.IGNORECASE | re.DOTALL)

    def matches(self, name: str) -> bool:
        return bool(self._name.fullmatch(name)) and (self.is_one_file or not _IN_THE_MAKING.search(name))
