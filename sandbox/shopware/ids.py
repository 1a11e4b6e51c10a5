"""Shopware's ids: the ones every installation shares, and those derived from a name."""

import hashlib
import re

DEFAULT_CURRENCY = "b7d2554b0ce847cd82f3ac9bd1c0dfca"
SYSTEM_LANGUAGE = "2fbb5fe2e29a4d70aa5854ce7ce3e20b"
LIVE_VERSION = "0fa91ce3e96a4bc2be4bd9ce752c3425"

_ID = re.compile("[0-9a-f]{32}")


def is_id(value: object) -> bool:
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def id_of(name: str) -> str:
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
