"""The lines of a text file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from waybill.config.findings import Mistake
from waybill.config.sizes import MAX_RECORD_BYTES
from waybill.connectors.files.limits import MB

_BLOCK = 4096  # an upload stops at a multiple of it


@contextmanager
def as_text(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        yield text
    except UnicodeError as error:
        at, content = getattr(error, "start", 0), getattr(error, "object", b"")
        before = content[max(at - 20, 0) : at].decode("ascii", "ignore").splitlines()
        where = f' behind "{before[-1]}"' if before and before[-1].isprintable() else ""
        fix = "save it as UTF-8, or name its encoding under `options.encoding`, as in windows-1252 or utf-16"
        raise Mistake(f"it is not {encoding.upper()} text{where}", fix) from None
    finally:
        if not file.closed:
            text.detach()


class Lines:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.ends_in_a_line = False  # once all are read: the last has no line break

    def __iter__(self) -> Iterator[str]:
        line, read = "\n", self._text.readline
        while following := read(MAX_RECORD_BYTES):
            if len(line := following) == MAX_RECORD_BYTES:
                raise Mistake(f"a line has more than {MAX_RECORD_BYTES // MB} MB", "see that it is text")
            yield line
        self.ends_in_a_line = line[-1] not in "\r\n"


def ends_with_a_block(file: IO[bytes]) -> bool:
    return file.tell() % _BLOCK == 0
