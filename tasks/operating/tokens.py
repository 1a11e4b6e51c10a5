"""Tokens for the service, each with Read or Full rights on the configuration and on execution."""

import hashlib
import secrets
import time

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.state.rows import Rights
from waybill.tasks.operating.desk import Area, Desk, Level, operation

OWNER = Rights("owner", "full", "full", 0)


def allows(rights: Rights, area: Area, level: Level) -> bool:
    return getattr(rights, area) in ("full", level)


def rights_of(desk: Desk, token: str) -> Rights | None:
    return desk.store.tokens.find(_digest(token))


@operation("configuration", "full")
def create_token(desk: Desk, name: str, configuration: Level | None, execution: Level | None) -> str:
    """The token is shown this once; only its hash is stored."""
    if not (configuration or execution):
        raise ConfigError("a token needs rights; give --execution, --configuration or both")
    if not name.strip() or any(rights.name == name for rights in desk.store.tokens.all()):
        raise ConfigError(f'the name "{name}" is empty or taken; choose another, or revoke that token')
    token = f"wb_{secrets.token_urlsafe(24)}"
    desk.store.tokens.add(_digest(token), Rights(name, configuration, execution, time.time()))
    return token


@operation("configuration", "read")
def list_tokens(desk: Desk) -> list[Rights]:
    return desk.store.tokens.all()


@operation("configuration", "full")
def revoke_token(desk: Desk, name: str) -> None:
    if name not in (names := [rights.name for rights in desk.store.tokens.all()]):
        raise ConfigError(f'no token "{name}"; {suggestion(name, names)}')
    desk.store.tokens.remove(name)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
