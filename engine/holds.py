"""Connections that are paused, or blocked since a login was refused. Trying again could lock the user out."""

import hashlib
import os
import time

from waybill.config.connections import Connection
from waybill.config.errors import RunAborted
from waybill.state.rows import ConnectionHold
from waybill.state.switches import Switches

_SALT_BYTES = 16


def block(switches: Switches, name: str, resolved: Connection, reason: str) -> None:
    switches.hold(
        name, ConnectionHold(name, "blocked", reason, time.time(), _digest(resolved, os.urandom(_SALT_BYTES)))
    )


def pause(switches: Switches, name: str) -> None:
    switches.hold(name, ConnectionHold(name, "paused", "paused on purpose", time.time(), ""))


def check_available(hold: ConnectionHold, resolved: Connection) -> None:
    """A block does not hold for other settings or secrets than those that were refused."""
    name = hold.connection
    if hold.kind == "paused":
        raise RunAborted(f'the connection "{name}" is paused; to go on: waybill resume {name}')
    if hold.settings_digest == _digest(resolved, bytes.fromhex(hold.settings_digest)[:_SALT_BYTES]):
        raise RunAborted(
            f'the connection "{name}" is blocked, because {hold.reason}. '
            f"Correct its settings or, to try the same again: waybill resume {name}"
        )


def _digest(resolved: Connection, salt: bytes) -> str:
    return (
        salt + hashlib.scrypt(resolved.model_dump_json().encode(), salt=salt, n=2**14, r=8, p=1, dklen=8)
    ).hex()
