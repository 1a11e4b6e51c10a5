"""What people call a record: a template such as "{{orderNumber}} {{orderCustomer.company}}", compiled."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import Any

from waybill.config.findings import Place
from waybill.mapping import MappingFailed, Message, Reads, Scope, compile_path, to_text
from waybill.planning.templates import KEY, split_template

MAX_LABEL_LENGTH = 200

_SEPARATORS = " ,;:·-/|"
_EMPTY_BRACKETS = re.compile(r"\(\s*\)|\[\s*\]")


class Label:
    """It never fails a record: a part that is empty, or no single value, is left out."""

    def __init__(self, template: str, scope: Scope, place: Place, *, is_default: bool = False) -> None:
        """Of a default, the fields that this source lacks are left out."""
        self.template, self.reads = template, Reads()
        self._literals, self.paths = split_template(template, place)
        scope = replace(scope, reads=self.reads)
        if is_default:
            self.paths = [path if _exists(path, scope) else "" for path in self.paths]
        elif not self.paths:
            place.error("every record would have this label", "name a field, as in {{ItemName}}")
        self._readers = [
            compile_path(path, scope, place) if path not in (KEY, "") else None for path in self.paths
        ]
        if any(trail[0] != "OriginalPayload" for trail in self.reads.trails):
            place.error("a label reads only the record's own fields")
        # For the usual case, on the way of every record that is sent: plain fields that all hold text.
        is_plain = self.paths and self.reads.fields.issuperset(self.paths) and template.isprintable()
        self._fields = _tuple_of(self.paths) if is_plain else None
        self._format = "%s".join(literal.replace("%", "%%") for literal in self._literals)

    def of(self, key: str, record: Any) -> str | None:
        if type(record) is not dict:
            return None
        if self._fields:
            try:
                values = self._fields(record)
                is_text = all(values) and "".join(values).isprintable()
            except (KeyError, TypeError):
                is_text = False
            if is_text and len(text := self._format % values) <= MAX_LABEL_LENGTH:
                return text
        return self._with_care(key, {"OriginalPayload": record})

    def _with_care(self, key: str, message: Message) -> str | None:
        parts = [key if path == KEY else "" for path in self.paths]
        for index, read in enumerate(self._readers):
            with suppress(MappingFailed):
                parts[index] = to_text(read(message)).strip() if read else parts[index]
        if not any(parts):
            return None
        text = ""
        for literal, part in zip(self._literals, parts, strict=False):
            text += literal + part if part or literal.strip(_SEPARATORS) else ""
        text += self._literals[-1]
        if not all(parts):
            text = _EMPTY_BRACKETS.sub("", text).strip(_SEPARATORS)
        text = " ".join("".join(one if one.isprintable() else " " for one in text[:1000]).split())
        return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def _tuple_of(names: Sequence[str]) -> Callable[[Any], tuple[Any, ...]]:
    get = itemgetter(*names)
    return get if len(names) > 1 else lambda record: (get(record),)


def _exists(path: str, scope: Scope) -> bool:
    compile_path(path, replace(scope, reads=Reads()), trial := Place(""))
    return not trial.findings
