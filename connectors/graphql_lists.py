"""The lists inside a GraphQL query's records. They are not paged, so one that is full may lack rows."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from waybill.connectors.answers import member

_SIZED = re.compile(r"(\w+)\s*(?::\s*\w+\s*)?\(([^()]*?(?<![$\w])(?:first|last)\s*:\s*(\$?\w+)[^()]*)\)")
_DEFAULT = re.compile(r"\$(\w+)\s*:\s*Int!?\s*=\s*([0-9]+)")

Sizes = Mapping[str, set[int]]  # by a list's name in the answer: how many rows the query asks for


def inner_sizes(query: str, variables: Mapping[str, Any]) -> Sizes:
    """Of a query without its comments and texts. Whoever asks for one row wants no more."""
    known, sizes = dict(_DEFAULT.findall(query)) | dict(variables), defaultdict(set)
    for name, arguments, written in _SIZED.findall(query):
        size = str(known.get(written[1:], "")) if written.startswith("$") else written
        if "$after" not in arguments and size.isdecimal() and int(size) > 1:
            sizes[name].add(int(size))
    return sizes


def cut_list(value: Any, sizes: Sizes) -> str | None:
    """Why a record cannot be taken for whole, if it cannot."""
    if isinstance(value, list):
        return next(filter(None, (cut_list(one, sizes) for one in value)), None)
    for name, inner in value.items() if isinstance(value, dict) else ():
        if name in sizes:
            rows = inner if isinstance(inner, list) else member(inner, "nodes") or member(inner, "edges")
            count, more = len(rows) if isinstance(rows, list) else 0, member(inner, "pageInfo", "hasNextPage")
            if more or (more is None and count in sizes[name]):
                return f"{name} may have more than the {count} rows that came; ask for more in the query"
        if isinstance(inner, dict | list) and (why := cut_list(inner, sizes)):
            return why
    return None
