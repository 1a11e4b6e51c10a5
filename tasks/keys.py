"""A source record's key as text. The parts of a composite key are comma-separated, quoted as in CSV."""

import csv
import io
from collections.abc import Sequence

from waybill.config.findings import Place
from waybill.mapping import MappingFailed, Message, Scope, compile_path, to_text

MAX_KEY_LENGTH = 1000


class RecordKey:
    def __init__(self, fields: Sequence[str], scope: Scope, place: Place) -> None:
        self.fields = [name.removeprefix("OriginalPayload.").removeprefix("$.") for name in fields]
        self._readers = [compile_path(name, scope, place.at(index)) for index, name in enumerate(fields)]

    def of(self, message: Message) -> str:
        parts = []
        for name, read in zip(self.fields, self._readers, strict=True):
            value = read(message)
            if value is None or value == "":
                raise MappingFailed(f"its key {name} is empty")
            parts.append(to_text(value))
        key = parts[0] if len(parts) == 1 else _joined(parts)
        if len(key) > MAX_KEY_LENGTH:
            raise MappingFailed(f"its key is longer than {MAX_KEY_LENGTH} characters")
        return key


def _joined(parts: Sequence[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(parts)
    return line.getvalue().removesuffix("\r\n")
