"""Whether a hook comes from somebody who knows the connection's secret. No signature leaves here."""

import base64
import hmac
from collections.abc import Mapping, Sequence

SIGNATURE_HEADERS = ("x-waybill-signature", "x-hub-signature-256")
_ALGORITHMS = {32: "sha256", 48: "sha384", 64: "sha512"}  # by the length of their digests


def is_secret(token: str, secret: str) -> bool:
    return hmac.compare_digest(token.encode(errors="replace"), secret.encode())


def basic_password(headers: Mapping[str, str]) -> str:
    """What a sender makes of the address https://anybody:PASSWORD@host/."""
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""


def signature_in(headers: Mapping[str, str], more_names: Sequence[str]) -> bytes | None:
    """The digest, from hex or base64, with or without a prefix such as `sha256=`."""
    text = next((headers[name] for name in (*more_names, *SIGNATURE_HEADERS) if name in headers), "").strip()
    for algorithm in _ALGORITHMS.values():
        text = text.removeprefix(f"{algorithm}=")
    for decode in (bytes.fromhex, base64.b64decode):
        try:
            digest = decode(text)
        except ValueError:
            continue
        if len(digest) in _ALGORITHMS:
            return digest
    return None


def signs(signature: bytes, message: bytes, secret: str) -> bool:
    return hmac.compare_digest(signature, hmac.digest(secret.encode(), message, _ALGORITHMS[len(signature)]))
