"""Tokens for the service, each with Read or Full rights on the configuration and on execution."""

import hashlib
import secrets
import time

from waybill.config.errors import ConfigError
from waybill.config.findings import suggestion
from waybill.engine.engine import Engine
from waybill.operations.access import Area, Level, operation
from waybill.state.rows import Rights

OWNER = Rights("owner", "full", "full", 0)


def allows(rights: Rights, area: Area, level: Level) -> bool:
    return getattr(rights, area) in ("full", level)


def rights_of(engine: Engine, token: str) -> Rights | None:
    return engine.store.tokens.find(_digest(token))


@operation("configuration", "full")
def create_token(engine: Engine, name: str, configuration: Level | None, execution: Level | None) -> str:
    """The token is shown this once; only its hash is stored."""
    if not (configuration or execution):
        raise ConfigError("a token needs rights; give --execution, --configuration or both")
    if not name.strip() or any(rights.name == name for rights in engine.store.tokens.all()):
        raise ConfigError(f'the name "{name}" is empty or taken; choose another, or revoke that token')
    token = f"wb_{secrets.token_urlsafe(24)}"
    engine.store.tokens.add(_digest(token), Rights(name, configuration, execution, time.time()))
    return token


@operation("configuration", "read")
def list_tokens(engine: Engine) -> list[Rights]:
    return engine.store.tokens.all()


@operation("configuration", "full")
def revoke_token(engine: Engine, name: str) -> None:
    if name not in (names := [rights.name for rights in engine.store.tokens.all()]):
        raise ConfigError(f'no token "{name}"; {suggestion(name, names)}')
    engine.store.tokens.remove(name)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
