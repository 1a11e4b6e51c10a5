"""Tells a state from a copy of it, by what the file system knows of the project's file.

Host name, path and device number are no part of that: they change with a container, a rename or a reboot.
"""

import os
import socket
import struct
import sys
from pathlib import Path

from waybill.state.database import Database

_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _BTIME_AT = -100, 0x800, 256, 80  # from linux/stat.h


def settle(project: Database, path: Path) -> None:
    """The state belongs where it is now."""
    place = f"{path.parent.parent} on {socket.gethostname()}".encode(errors="replace").decode()
    with project.transaction():
        project.run("CREATE OR REPLACE TABLE location (number VARCHAR, born VARCHAR, place VARCHAR)")
        project.append("location", [(*_identity(path), place)])


def why_a_copy(project: Database, path: Path) -> str | None:
    """With the ways on. A state that names no location is new, or from an earlier Waybill."""
    if not (rows := project.rows_if_any("location")):
        settle(project, path)
        return None
    (number, born, place), (number_now, born_now) = rows[0], _identity(path)
    if born == born_now if born and born_now else number == number_now:
        return None
    return (
        f"this state is a copy of the one that was set up in {place}, and the two would create the same "
        "records. Stop the original for good, and this service too. Then run `waybill recover --moved` "
        "if the original has not run since it was copied, or else `waybill recover`"
    )


def _identity(path: Path) -> tuple[str, str]:
    """The file's number, and on Linux its time of birth, because a number is soon used again there."""
    born = ""
    if sys.platform == "linux":
        import ctypes  # os.stat does not give that time

        found, statx = ctypes.create_string_buffer(_STATX_BYTES), getattr(ctypes.CDLL(None), "statx", None)
        if statx and statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found) == 0:
            (known,), (seconds, nanoseconds) = (
                struct.unpack_from("I", found),
                struct.unpack_from("qI", found, _BTIME_AT),
            )
            born = f"{seconds}.{nanoseconds:09}" if known & _STATX_BTIME and seconds else ""
    return str(path.stat().st_ino), born
