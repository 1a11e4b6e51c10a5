"""The values behind `${NAME}`: from the process's environment, from `.env` and from `variables.yaml`."""

import io
import os
import re
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from waybill.config.environments import environment_name, name_in_project
from waybill.config.errors import ConfigError
from waybill.config.findings import Mistake, Place, closest
from waybill.config.yaml_file import TYPOGRAPHIC_QUOTES, read_text, read_yaml

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
VARIABLES_FILE = "variables.yaml"

_REFERENCE_OR_ESCAPE = re.compile(rf"\$?{REFERENCE.pattern}")
_SECRET_NAME = re.compile(r"PASSW|SECRET|TOKEN|API_?KEY", re.IGNORECASE)
_NEAR_MISSES = (".env.txt", "env", "env.txt")  # as Notepad and Explorer name it


class Variables:
    """An environment never falls back on the project's files: a value for test must not reach live."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> str | None:
        """Raises ConfigError for a line that can be read in two ways."""
        in_process = os.environ.get(name)
        if in_process and not environment_name(self._root):
            return in_process
        # The process's variables are the same for all environments, so an environment's own come first.
        return self._from_dotenv(name) or self._committed.get(name) or in_process

    def names(self) -> tuple[list[str], list[str]]:
        """Those in .env, and those in variables.yaml."""
        return list(dict.fromkeys(one.key for one in self._dotenv if one.key)), list(self._committed)

    def how_to_set(self, name: str) -> str:
        dotenv = self._root / ".env"
        for line in self._dotenv:
            if (line.error or line.value is None) and name in line.original.string.partition("#")[0]:
                return f"line {_line_of(line)} of {dotenv} cannot be read. Write it as {name}='value'"
        for other in () if dotenv.is_file() else _NEAR_MISSES:
            if (self._root / other).is_file():
                return f"rename {self._root / other} to .env; Windows may hide the ending .txt"
        known = [one for names in self.names() for one in names]
        near = name not in known and closest(name, known)
        hint = f" ({near} is set)" if near and near.upper() == name.upper() else ""
        return f"set it in the environment or in {dotenv}{hint}"

    def _from_dotenv(self, name: str) -> str | None:
        line = next((one for one in reversed(self._dotenv) if one.key == name), None)
        if line and (doubt := _doubt(line)):
            raise ConfigError(f"{name_in_project(self._root, self._root / '.env')}:{_line_of(line)}: {doubt}")
        return line.value if line else None

    @cached_property
    def _dotenv(self) -> list[Binding]:
        path = self._root / ".env"
        place = Place(name_in_project(self._root, path))
        text = read_text(path, place) if path.is_file() or path.is_fifo() else ""
        if text is None:
            raise ConfigError(str(place.findings[0]))
        return list(parse_stream(io.StringIO(text)))

    @cached_property
    def _committed(self) -> dict[str, str]:
        path = self._root / VARIABLES_FILE
        place = Place(name_in_project(self._root, path))
        parsed = read_yaml(path, place, all_text=True) if path.is_file() else None
        values = (parsed and parsed.document) or {}
        if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
            place.error("expected one `NAME: value` on each line")
        if place.findings:
            raise ConfigError(str(place.findings[0]))
        return values


def _line_of(line: Binding) -> int:
    text = line.original.string
    return line.original.line + text[: len(text) - len(text.lstrip())].count("\n")


def _doubt(line: Binding) -> str | None:
    """Where the value is not what was typed. It is never quoted, as it may be a secret."""
    name, value = line.key or "", line.value or ""
    typed = line.original.string.partition("=")[2].strip()
    if typed[:1] in ("'", '"'):
        if typed[1:].startswith(value + typed[0]) or ("\n" in value and "-----BEGIN" in value):
            return None
        return f"in quotes, a backslash would change the value of {name}; write it without quotes"
    if TYPOGRAPHIC_QUOTES.fullmatch(value):
        return f"the value of {name} stands in typographic quotes; remove them, or type straight ones"
    rest = typed[len(value) :].lstrip()
    if (rest or value.startswith("#")) and (_SECRET_NAME.search(name) or not rest.startswith("# ")):
        return f"the # may belong to the value of {name} or start a comment; write {name}='value', in quotes"
    return None


class Filler:
    """Fills in the references of files that a snapshot keeps, so it refuses secrets."""

    def __init__(self, root: Path, secret_names: Callable[[], Collection[str]] = tuple) -> None:
        self.used: dict[str, str] = {}
        self._variables, self._secret_names = Variables(root), secret_names

    def __call__(self, text: str) -> str:
        """Raises Mistake."""
        return filled(text, self._value)

    def _value(self, name: str) -> str:
        if _SECRET_NAME.search(name) or name in self._secret_names():
            fix = "a secret belongs in a connection's options; give any other value another name"
            raise Mistake(f"${{{name}}} is taken for a secret, and this file is stored in snapshots", fix)
        try:
            if not (value := self._variables.get(name)):
                fix = self._variables.how_to_set(name).replace("the environment", VARIABLES_FILE, 1)
                raise Mistake(f"${{{name}}} is not set", f"{fix}. For the text itself, write $${{{name}}}")
        except ConfigError as error:
            raise Mistake(f"${{{name}}} cannot be read", str(error)) from None
        return self.used.setdefault(name, value)


def filled(text: str, value_of: Callable[[str], str | None]) -> str:
    """`$${NAME}` is the text `${NAME}`. A reference without a value stays."""
    return _REFERENCE_OR_ESCAPE.sub(
        lambda found: found[0][1:] if found[0].startswith("$$") else value_of(found[1]) or found[0], text
    )
