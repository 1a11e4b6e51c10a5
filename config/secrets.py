"""Fills in a connection's `${NAME}` references, and keeps secrets out of what is stored or shown."""

import os
import re
from collections.abc import Callable, Iterator, Set
from pathlib import Path
from typing import Any, TypeVar

from dotenv import dotenv_values

from waybill.config.connections import Connection, secret_names
from waybill.config.errors import ConfigError
from waybill.config.findings import Place, Trail, walk
from waybill.config.registry import Filled
from waybill.config.yaml_file import read_yaml

C = TypeVar("C", bound=Connection)
SecretLookup = Callable[[str], str | None]
_Found = tuple[Trail, Any, Any]

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Stands in a snapshot for a secret that was typed into waybill.yaml. It is read from there to connect.
IN_FILE = "<in waybill.yaml>"

_SECRET_OPTIONS = {"password", "token", "key", "client_secret", "webhook_secret"}
_SECRET_HEADER = re.compile(r"auth|key|token|secret|passw|cookie|signature|session", re.IGNORECASE)


def is_secret_header(name: str) -> bool:
    return bool(_SECRET_HEADER.search(name))


def secret_options(connection: dict[str, Any]) -> Iterator[_Found]:
    """Each secret of a connection's data: its trail, the block that holds it and its name there."""
    return _secrets_in(connection, (), _SECRET_OPTIONS | secret_names(connection["type"]))


def _secrets_in(block: Any, trail: Trail, names: Set[str]) -> Iterator[_Found]:
    for name, value in block.items() if isinstance(block, dict) else enumerate(block):
        if isinstance(value, dict | list):
            yield from _secrets_in(value, (*trail, name), names)
        elif isinstance(value, str) and _is_secret((*trail, name), value, names):
            yield (*trail, name), block, name


def _is_secret(trail: Trail, value: str, names: Set[str]) -> bool:
    if trail[0] == "headers":
        return is_secret_header(str(trail[-1]))
    return "@" in value if trail == ("proxy",) else not names.isdisjoint(trail)


def is_typed_in(value: Any) -> bool:
    return not REFERENCE.search(str(value))


class Secrets:
    """Looks in the environment, then in the project's .env, then wherever `elsewhere` looks."""

    def __init__(self, root: Path, elsewhere: SecretLookup | None = None) -> None:
        self._root = root
        self._elsewhere = elsewhere
        try:
            self._dotenv = dotenv_values(root / ".env", interpolate=False, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ConfigError(".env is not UTF-8 text; save it with the encoding UTF-8") from None

    def resolve(self, name: str, connection: C) -> C:
        data = self._fill(connection.model_dump(by_alias=True), ("connections", name))
        return type(connection).model_validate(data)

    def options_of(self, name: str, connection: Connection) -> Filled:
        """For a few options, without asking for the other secrets."""
        return lambda option: self.text(getattr(connection, option), ("connections", name, option))

    def text(self, text: str, trail: Trail) -> str:
        if text == IN_FILE:
            return self._typed_in(trail)
        return REFERENCE.sub(lambda match: self._value(match[1], trail), text)

    def unset_in(self, text: str) -> list[str]:
        """The variables that the text refers to and that only `elsewhere` could supply."""
        return sorted({name for name in REFERENCE.findall(text) if not self._here(name)})

    def _here(self, name: str) -> str | None:
        return os.environ.get(name) or self._dotenv.get(name)

    def _fill(self, value: Any, trail: Trail) -> Any:
        if isinstance(value, dict):
            return {name: self._fill(entry, (*trail, name)) for name, entry in value.items()}
        if isinstance(value, list):
            return [self._fill(entry, (*trail, index)) for index, entry in enumerate(value)]
        return self.text(value, trail) if isinstance(value, str) else value

    def _value(self, name: str, trail: Trail) -> str:
        value = self._here(name) or (self._elsewhere and self._elsewhere(name))
        if not value:
            block = f', or save it as the Prefect Secret block "{block_name(name)}"'
            raise ConfigError(
                f"{'.'.join(map(str, trail))} needs {name}, which is not set; "
                f"set it in the environment or in {self._root / '.env'}{block if self._elsewhere else ''}"
            )
        return value

    def _typed_in(self, trail: Trail) -> str:
        place = read_yaml(self._root / "waybill.yaml", Place("waybill.yaml"), all_text=True)
        found = walk(place and place.document, trail)
        if found.written != trail or not isinstance(found.value, str) or found.value in ("", IN_FILE):
            raise ConfigError(
                f"{'.'.join(map(str, trail))} is not stored in the snapshot and can no longer be read "
                "from waybill.yaml; correct the file and run `waybill activate`"
            )
        return self.text(found.value, trail)


def block_name(variable: str) -> str:
    """Prefect allows only lower-case letters, digits and dashes in a block's name."""
    return variable.lower().replace("_", "-")
