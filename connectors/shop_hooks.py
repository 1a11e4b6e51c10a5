"""WooCommerce's and Shopify's hooks: the body is a whole record, and a header says what happened to it."""

import re
from collections.abc import Mapping
from typing import Any

from waybill.connectors.notices import OPERATIONS, Notice, event_key, is_key_part

SIGNATURE_HEADERS = ("x-wc-webhook-signature", "x-shopify-hmac-sha256")
MAX_PING_BYTES = 40


def is_ping(body: bytes) -> bool:
    """WooCommerce tries a new webhook's address with this, unsigned."""
    return re.fullmatch(rb"webhook_id=[0-9]+", body) is not None


def topic_notices(record: dict[str, Any], headers: Mapping[str, str]) -> list[Notice] | None:
    """None for another sender's hook. A notice gets no id: WooCommerce's is the same for a whole second."""
    topic = headers.get("x-wc-webhook-topic", "").replace(".", "s/") or headers.get("x-shopify-topic")
    if not topic:
        return None
    name, _, what = topic.partition("/")  # as in orders/paid
    if not (is_key_part(name) and is_key_part(record.get("id"))):
        return []
    return [
        Notice(None, name, OPERATIONS.get(what, "changed"), event_key({"id": record["id"]}), record=record)
    ]
