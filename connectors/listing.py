"""What one answer of a REST list says: its records, the list's total, and whether more follows."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from waybill.config import json_codec
from waybill.config.errors import RunAborted
from waybill.connectors.answers import reports_error
from waybill.connectors.protocols import Answer

_POINTS_ON = re.compile(r"^(has_?)?(next|more)(_?(page|link|url|cursor|token))*$|odata\.nextLink$", re.I)
_HAS_MORE = re.compile(r"has_?(more|next)(_?page)?|more", re.I)
_TOTAL = re.compile(r"total(_?(count|items|results|records|elements))?|count|@?odata\.count", re.I)
_TOTAL_HEADERS = ("x-wp-total", "x-total-count")
_ABOUT_THE_LIST = re.compile(r"_?(meta(_?data)?|pagination|paging|page(_?info)?|links)", re.I)


class Listing:
    def __init__(self, answer: Answer, find: Callable[[Any], Any] | None) -> None:
        """`find` leads from the body to the records."""
        self.answer, self._problem = answer, ""
        try:
            self.body = json_codec.decode(answer.body)
        except ValueError as error:
            self.body, self._problem = None, f"the answer is not JSON ({error})"
        self._found = find(self.body) if find and not self._problem else self.body

    @property
    def has_list(self) -> bool:
        return isinstance(self._found, list)

    @property
    def records(self) -> list[Any]:
        if isinstance(self._found, list):
            return self._found
        members = self.body.items() if isinstance(self.body, dict) else ()
        example = next((f', such as "$.{name}"' for name, value in members if isinstance(value, list)), "")
        raise RunAborted(
            self._problem
            or f"the answer has no list of records where expected; set source.records to its path{example}"
        )

    @property
    def is_blank(self) -> bool:
        """Whether it is one of the other shapes of an empty page, such as {}, [] or {"items": null}."""
        return self.answer.status == 204 or not (self._problem or _says_something(self.body))

    @property
    def total(self) -> int | None:
        """As stated under a usual name."""
        return max((number for _, number in self._totals()), default=None)

    @property
    def has_only_a_count(self) -> bool:
        """Under that name, as many servers state the page's length as the list's."""
        return all(name.lower() == "count" for name, _ in self._totals())

    @property
    def has_more(self) -> bool | None:
        said = (value for name, value in self._notes(self.body) if _HAS_MORE.fullmatch(name))
        return next((value for value in said if isinstance(value, bool)), None)

    @property
    def next_in_header(self) -> str | None:
        links = httpx.Response(200, headers={"link": self.answer.headers.get("link", "")}).links
        return next((link["url"] for link in links.values() if "next" in link.get("rel", "").split()), None)

    def hint_of_more(self) -> str | None:
        """Paging is never guessed, but reading only the first page in silence would lose records."""
        if self.next_in_header:
            return "its Link header"
        envelope = self.body if isinstance(self.body, dict) else {}
        for block in (envelope, *(value for value in envelope.values() if isinstance(value, dict))):
            for name, value in block.items():
                is_more = _TOTAL.fullmatch(name) and (as_count(value) or 0) > len(self.records)
                if is_more or (_POINTS_ON.search(name) and value):
                    return f'its field "{name}"'
        return f"its total of {total:,}" if (total := self.total or 0) > len(self.records) else None

    def _totals(self) -> list[tuple[str, int]]:
        headers = self.answer.headers
        stated = [(name, headers.get(name)) for name in _TOTAL_HEADERS]
        stated += [(name, value) for name, value in self._notes(self.body) if _TOTAL.fullmatch(name)]
        return [(name, number) for name, value in stated if (number := as_count(value)) is not None]

    def _notes(self, block: Any) -> Iterator[tuple[str, Any]]:
        """The fields beside the records, and in the blocks that are about the list."""
        for name, value in block.items() if isinstance(block, dict) else ():
            if not isinstance(value, dict):
                yield name, value
            elif _ABOUT_THE_LIST.fullmatch(name) or self._holds_records(value):
                yield from self._notes(value)

    def _holds_records(self, value: Any) -> bool:
        if isinstance(value, dict):
            return any(map(self._holds_records, value.values()))
        return value is self._found and self.has_list


def as_count(value: Any) -> int | None:
    return int(value) if type(value) in (int, str) and re.fullmatch(r"[0-9]{1,15}", str(value)) else None


def _says_something(value: Any) -> bool:
    """Counts and flags alone do not. Any text may be an error's."""
    if isinstance(value, dict):
        return reports_error(value) or any(map(_says_something, value.values()))
    return isinstance(value, list | str) and bool(value)
