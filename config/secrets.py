"""Fills in a connection's `${NAME}` references, and keeps secrets out of what is stored or shown."""

import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from waybill.config.connections import Connection, secret_names
from waybill.config.environments import SETTINGS_FILE, environment_name, settings_path
from waybill.config.errors import ConfigError
from waybill.config.findings import Place, Trail, walk
from waybill.config.registry import Filled
from waybill.config.variables import REFERENCE as REFERENCE
from waybill.config.variables import Variables
from waybill.config.yaml_file import read_yaml

C = TypeVar("C", bound=Connection)
SecretLookup = Callable[[str], str | None]
_Found = tuple[Trail, Any, Any]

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
    """Looks among the variables, then wherever `elsewhere` looks."""

    def __init__(self, root: Path, elsewhere: SecretLookup | None = None) -> None:
        self._root = root
        self._elsewhere = elsewhere
        self._variables = Variables(root)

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
        """What to ask `elsewhere` for: those of the text's variables that only it could supply."""
        unset = set()
        for name in REFERENCE.findall(text):
            with suppress(ConfigError):  # whoever uses the variable reports that
                if not self._variables.get(name):
                    unset.add(self._name_elsewhere(name))
        return sorted(unset)

    def _name_elsewhere(self, name: str) -> str:
        """Environments may share a Prefect server, but never a secret."""
        return "_".join(filter(None, [environment_name(self._root), name]))

    def _fill(self, value: Any, trail: Trail) -> Any:
        if isinstance(value, dict):
            return {name: self._fill(entry, (*trail, name)) for name, entry in value.items()}
        if isinstance(value, list):
            return [self._fill(entry, (*trail, index)) for index, entry in enumerate(value)]
        return self.text(value, trail) if isinstance(value, str) else value

    def _value(self, name: str, trail: Trail) -> str:
        value = self._variables.get(name) or (self._elsewhere and self._elsewhere(self._name_elsewhere(name)))
        if not value:
            block = f', or save it as the Prefect Secret block "{block_name(self._name_elsewhere(name))}"'
            raise ConfigError(
                f"{'.'.join(map(str, trail))} needs {name}, which is not set; "
                f"{self._variables.how_to_set(name)}{block if self._elsewhere else ''}"
            )
        return value

    def _typed_in(self, trail: Trail) -> str:
        place = read_yaml(settings_path(self._root), Place(SETTINGS_FILE), all_text=True)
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
