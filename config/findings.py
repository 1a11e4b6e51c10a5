"""What is wrong with a project, where it stands and how to fix it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Literal, Self

from waybill.config.located import Located, Position, Trail, walk

Severity = Literal["error", "warning"]


@dataclass(frozen=True, order=True)
class Finding:
    file: str
    line: int
    column: int
    severity: Severity
    path: str
    message: str
    fix: str

    def __str__(self) -> str:
        subject = f"{self.path}: " if self.path else ""
        fix = f"; {self.fix}" if self.fix else ""
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {subject}{self.message}{fix}"


@dataclass(frozen=True)
class Place:
    """A spot in a project file. A check descends with `at` and reports where it stands."""

    file: str
    findings: list[Finding] = field(default_factory=list)
    document: Any = None
    trail: Trail = ()

    def at(self, *parts: str | int) -> Self:
        return replace(self, trail=self.trail + parts)

    @property
    def pruned(self) -> bool:
        """Whether a mistake was cut out of what stands here."""
        value = walk(self.document, self.trail).value
        return isinstance(value, Located) and value.pruned

    def error(self, message: str, fix: str = "", *, position: Position | None = None) -> None:
        self._report("error", message, fix, position)

    def warn(self, message: str, fix: str = "") -> None:
        self._report("warning", message, fix, None)

    def unknown(self, kind: str, name: str, known: Iterable[str]) -> None:
        self.error(f'no {kind} "{name}"', suggestion(name, known))

    def _report(self, severity: Severity, message: str, fix: str, position: Position | None) -> None:
        if self.pruned:
            return  # most likely an echo of the mistake that was cut out of it
        found = walk(self.document, self.trail)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in found.written)
        finding = Finding(self.file, *(position or found.position), severity, path.lstrip("."), message, fix)
        if finding not in self.findings:
            self.findings.append(finding)


def closest(name: str, known: Iterable[str]) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if match := closest(name, names):
        return f'did you mean "{match}"?'
    if not names:
        return "none is defined"
    return f"choose from {', '.join(names[:25])}{', ...' if len(names) > 25 else ''}"


def errors_among(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
