"""The one JSON codec: numbers are exact decimals both ways, and are written without exponent."""

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Clamped, Context, Decimal, Inexact, InvalidOperation
from functools import lru_cache
from typing import Any, TypedDict

import msgspec
from xxhash import xxh3_128_hexdigest

MAX_EXPONENT = 400  # beyond any double; written out, 1e999999999 would fill the memory

_fast_encoder = msgspec.json.Encoder(decimal_format="number")
_sorting_encoder = msgspec.json.Encoder(decimal_format="number", order="deterministic")
_HALF_A_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_exponent = re.compile(rb"E[+-]\d")
# As exact as `Decimal`, which looks up the thread's context for each number.
_exact = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, clamp=0, traps=[Clamped, Inexact, InvalidOperation])


def _written_out(number: Decimal) -> msgspec.Raw:
    return msgspec.Raw(f"{number:f}" if abs(number.adjusted()) <= MAX_EXPONENT else str(number))


_careful_encoder = msgspec.json.Encoder(decimal_format=_written_out)


@lru_cache(maxsize=256)
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=_exact.create_decimal)


_any_decoder = _decoder(Any)


def decode(text: bytes | str | msgspec.Raw, kind: Any = Any) -> Any:
    """Raises ValueError for anything that is not JSON of this type."""
    try:
        return (_any_decoder if kind is Any else _decoder(kind)).decode(text)
    except msgspec.DecodeError as error:
        # Shops cut text in the middle of an emoji, and one such record must not cost its whole page.
        given = text.encode() if isinstance(text, str) else bytes(text)
        mended = _HALF_A_PAIR.sub(lambda escape: escape[1] or rb"\ufffd", given)
        if mended == given:
            raise ValueError(str(error)) from None
        return decode(mended, kind)
    except (RecursionError, ArithmeticError) as error:
        raise ValueError(str(error)) from None


@lru_cache(maxsize=256)
def abridged(fields: frozenset[str]) -> Any:
    """The type of any value, but of an object only these fields are decoded."""
    part = TypedDict("part", dict.fromkeys(fields, Any), total=False)  # type: ignore[misc]
    return part | list[Any] | str | int | float | bool | None


def decode_or_none(text: bytes | str | None) -> Any:
    try:
        return decode(text) if text else None
    except ValueError:
        return None


def encode(value: Any) -> bytes:
    encoded = _fast_encoder.encode(value)
    return _careful_encoder.encode(value) if _exponent.search(encoded) else encoded


def fingerprint(value: Any) -> str:
    """The same for the same content, in whatever order its fields stand. Stored, so it must never change."""
    return xxh3_128_hexdigest(_sorting_encoder.encode(value))


def pretty(value: Any) -> str:
    return msgspec.json.format(encode(value), indent=2).decode()
