"""Who is acting, so that runs and decisions can say by whom."""

import asyncio
import getpass
from contextvars import ContextVar

UNATTENDED = ""  # as the message of a cancellation: no person asked for it

acting: ContextVar[str | None] = ContextVar("acting", default=None)  # in the service: the token's name


def person() -> str:
    try:
        return acting.get() or getpass.getuser()
    except (OSError, KeyError, ImportError):  # a container's user may have no name
        return "owner"


def canceller(error: BaseException | None) -> str | None:
    """A cancellation carries a name as its message. Without one it is Ctrl-C, of whoever started the run."""
    if not isinstance(error, asyncio.CancelledError):
        return None
    return (error.args[0] if error.args else person()) or None
