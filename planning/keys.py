"""A source record's key as text."""

import re
from collections.abc import Sequence
from typing import Any

from waybill.config.composite_keys import MAX_KEY_LENGTH, join_key, split_key
from waybill.config.findings import Place
from waybill.mapping import MappingFailed, Message, Scope, compile_path, to_text
from waybill.planning.narrowing import own_name


class RecordKey:
    def __init__(self, fields: Sequence[str], scope: Scope, place: Place) -> None:
        self.fields = [own_name(name) for name in fields]
        self._scope = scope
        self._readers = [
            (own_name(name), compile_path(name, scope, place.at(index))) for index, name in enumerate(fields)
        ]

    def of(self, message: Message) -> str:
        parts = []
        for name, read in self._readers:
            value = read(message)
            if value is None or value == "":
                raise MappingFailed(f"its key {name} is empty")
            parts.append(value if type(value) is str else to_text(value))
        key = join_key(parts)
        if len(key) > MAX_KEY_LENGTH:
            raise MappingFailed(f"its key is longer than {MAX_KEY_LENGTH} characters")
        return key

    def parts(self, key: str) -> dict[str, Any]:
        """The key's fields with their values; numbers where the field structure says so."""
        texts = split_key(key, len(self.fields))
        if texts is None:
            raise MappingFailed(f"a key here has {len(self.fields)} parts: {','.join(self.fields)}")
        declared = self._scope.record_type.fields if self._scope.record_type else {}
        parts: dict[str, Any] = dict(zip(self.fields, texts, strict=True))
        for name, text in parts.items():
            if name in declared and declared[name].kind == "integer":
                if not re.fullmatch(r"-?[0-9]{1,18}", text):
                    raise MappingFailed(f'{name} is a whole number, and "{text}" is not')
                parts[name] = int(text)
        return parts

    def as_record(self, key: str) -> dict[str, Any]:
        """A record that holds the key alone."""
        record: dict[str, Any] = {}
        for path, value in self.parts(key).items():
            *outer, name = path.split(".")
            block = record
            for part in outer:
                block = block.setdefault(part, {})
            block[name] = value
        return record
