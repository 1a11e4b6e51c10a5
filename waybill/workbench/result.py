"""What the test panel gives: documents and errors, and both as a table for people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

from waybill.config import json_codec
from waybill.config.mappings import ListMapping, Mapping, Row
from waybill.config.route import Step
from waybill.mapping.selection import getter
from waybill.mapping.targets import ITSELF, by_target, element_mappings, written_target

COLUMNS = ("Target", "Source", "Value", "Error")

_LINES_SHOWN = 200  # of a step; further ones only if they failed
_CHARACTERS_SHOWN = 200
_ABSENT: Any = object()


@dataclass(frozen=True)
class MapError:
    step: str
    target: str
    message: str


class Line(NamedTuple):
    target: str
    source: str
    value: str
    error: str = ""


@dataclass(repr=False)
class MapResult:
    steps: Sequence[Step]
    # Partial where a row failed; a list for `for_each`.
    documents: dict[str, Any] = field(default_factory=dict)
    errors: list[MapError] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # the steps whose `if` does not hold
    warnings: list[str] = field(default_factory=list)

    def heading(self, step: Step) -> str:
        if step.id in self.skipped:
            return f"{step.id}: skipped, because its `if` does not hold"
        count = sum(error.step == step.id for error in self.errors)
        return f"{step.id}: partial result, {count} error{'s' * (count > 1)}" if count else step.id

    def lines(self, step: Step) -> list[Line]:
        """One for each target of the step, and of each element of its lists."""
        problems: dict[str, list[str]] = {}
        for error in self.errors:
            if error.step == step.id:
                problems.setdefault(error.target, []).append(error.message)
        document = self.documents.get(step.id)
        parts = (
            {f"[{index}]": one for index, one in enumerate(document)}
            if isinstance(document, list)
            else {"": document}
        )
        mapped = [
            line
            for prefix, one in parts.items()
            if one is not None
            for line in _lines(step.mappings, one, prefix)
        ]
        lines = [line._replace(error="; ".join(problems.pop(line.target, []))) for line in mapped]
        lines += [Line(target, "", "", "; ".join(messages)) for target, messages in problems.items()]
        shown = [line for index, line in enumerate(lines) if index < _LINES_SHOWN or line.error]
        hidden = len(lines) - len(shown)
        return [*shown, Line(f"and {hidden:,} more", "", "")] if hidden else shown

    def __repr__(self) -> str:
        parts = [f"warning: {warning}" for warning in self.warnings]
        for step in self.steps:
            parts.append(self.heading(step))
            if step.id in self.documents:
                parts.append(json_codec.pretty(self.documents[step.id]))
            parts += [f"error: {one.target}: {one.message}" for one in self.errors if one.step == step.id]
        return "\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<p>Warning: {escape(warning)}</p>" for warning in self.warnings]
        for step in self.steps:
            parts.append(f"<p><strong>{escape(self.heading(step))}</strong></p>")
            if lines := self.lines(step):
                body = "".join(_html_row("td", line, failed=bool(line.error)) for line in lines)
                parts.append(f"<table><thead>{_html_row('th', COLUMNS)}</thead><tbody>{body}</tbody></table>")
        # The classes keep Jupyter from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Sequence[str], *, failed: bool = False) -> str:
    style = "text-align:left;white-space:pre-wrap" + (";color:#d32f2f" if failed else "")
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def brief(value: Any) -> str:
    """A value as JSON, cut short where it is long."""
    text = json_codec.encode(value).decode()
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}..."


def _lines(mappings: Sequence[Mapping], document: Any, prefix: str) -> Iterator[Line]:
    """Mappings that share a target share a line: the document does not tell which of them wrote."""
    for target, group in by_target(mappings).items():
        if target == (ITSELF,):
            label, value = prefix, document
        else:
            label = f"{prefix}{'.' * bool(prefix)}{written_target(group[0])}"
            value = getter(target, _ABSENT)(document)
        source = " or ".join(dict.fromkeys(map(_source, group)))
        inner = element_mappings(group)
        if inner and value and isinstance(value, list):
            yield Line(label, source, f"{len(value):,} element{'s' * (len(value) > 1)}")
            for index, element in enumerate(value):
                yield from _lines(inner, element, f"{label}[{index}]")
        else:
            yield Line(label, source, "(left out)" if value is _ABSENT else brief(value))


def _source(mapping: Mapping) -> str:
    if isinstance(mapping, ListMapping):
        return f"parts of {mapping.text.source}" if mapping.text else mapping.source or "fixed rows"
    chain = [entry if isinstance(entry, str) else next(iter(entry)) for entry in mapping.transform]
    return " | ".join([*_start(mapping), *chain])


def _start(row: Row) -> list[str]:
    if row.source:
        return [f"{row.aggregate} of {row.source}" if row.aggregate else row.source]
    return [] if row.value is None and row.transform else [f"constant {brief(row.value)}"]
