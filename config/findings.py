"""What is wrong with a project, where in its file that stands, and how to fix it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple, Self

Trail = tuple[str | int, ...]
Severity = Literal["error", "warning"]


class Position(NamedTuple):
    line: int
    column: int


class Origin(NamedTuple):
    """An entry's key or index as the file has it, even after its neighbours were cut out."""

    written: str | int
    position: Position


class Located:
    """A dict or list that remembers where in its file each entry stands."""

    pruned = False


class LocatedDict(dict[str, Any], Located):
    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}


class LocatedList(list[Any], Located):
    def __init__(self) -> None:
        self.origins: list[Origin] = []


class Found(NamedTuple):
    value: Any
    position: Position
    written: Trail
    entries: list[tuple[Any, Any]]  # (container, key), from the top down


def walk(document: Any, trail: Trail) -> Found:
    """Follow a trail as far as the file has it. Parts that it lacks, such as union tags, are passed over."""
    value, position, entries = document, Position(1, 1), []
    written: list[str | int] = []
    for part in trail:
        in_dict = isinstance(value, LocatedDict) and part in value
        in_list = isinstance(value, LocatedList) and isinstance(part, int) and part < len(value)
        if in_dict or in_list:
            entries.append((value, part))
            written.append(value.origins[part].written)
            value, position = value[part], value.origins[part].position
    return Found(value, position, tuple(written), entries)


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


class Mistake(Exception):
    """Ends the reading of a text. Whoever knows the text's place makes a finding of it."""

    def __init__(self, message: str, fix: str = "", position: Position | None = None) -> None:
        super().__init__(message)
        self.fix, self.position = fix, position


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


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=likeness)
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
