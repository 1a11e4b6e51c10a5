"""Writes the function that fills a document, with a stretch of code for each slot.

One loop for all slots takes half as long again, as Python tunes each call in the code to one callee.
The code holds numbered names only, and never anything from a route or a record.
"""

from collections.abc import Sequence
from typing import Any

from waybill.mapping.shortcuts import shortcut_of
from waybill.mapping.slots import Fill, Incomplete, Slot
from waybill.mapping.values import MappingFailed, is_empty

_START = """
def fill(message, errors, clearable):
    document = {}"""
_RECORD = """
    record_{n} = message.get(root_{n})
    if not isinstance(record_{n}, dict):
        record_{n} = {{}}"""
_COMPUTE = """
    try:
        value = compute_{n}(message)"""
_READ = """
    try:
        value = record_{record}.get(field_{n})"""
_CONVERT = """
        if value or not is_empty(value):
            value = convert_{n}(value, message)"""
_WRITE = """
        if value or value is False:
            document[name_{n}] = value
        else:
            slot_{n}.settle(value, message, document, errors, clearable)"""
_WRITE_NESTED = """
        slot_{n}.settle(value, message, document, errors, clearable)"""
_RECOVER = """
    except FAILURES as failure:
        slot_{n}.fail(failure, document, errors)"""
_END = """
    return document"""


def filler(slots: Sequence[Slot]) -> Fill:
    names: dict[str, Any] = {"is_empty": is_empty, "FAILURES": (MappingFailed, Incomplete)}
    code = _START
    records: dict[str, int] = {}
    for n, slot in enumerate(slots):
        root, field, convert, _ = shortcut_of(slot.compute)
        parts = [_COMPUTE]
        if root is not None:
            parts = [_READ, _CONVERT] if convert else [_READ]
            if records.setdefault(root, n) == n:
                parts.insert(0, _RECORD)
        parts += [_WRITE if len(slot.target) == 1 else _WRITE_NESTED, _RECOVER]
        code += "".join(parts).format(n=n, record=records.get(root or ""))
        names |= {f"root_{n}": root, f"field_{n}": field, f"convert_{n}": convert}
        names |= {f"compute_{n}": slot.compute, f"name_{n}": slot.target[0], f"slot_{n}": slot}
    exec(code + _END, names)
    fill: Fill = names["fill"]
    return fill
