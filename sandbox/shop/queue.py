"""Messages that the shop offers again and again until they are acknowledged."""

from itertools import count, islice

from waybill.sandbox.shop.errors import ShopError
from waybill.sandbox.wire import Record


class Queue:
    def __init__(self) -> None:
        self._messages: dict[str, Record] = {}  # by id as text, in order of arrival
        self._confirmed: set[str] = set()
        self._numbers = count(1)

    def add(self, message: object) -> str | int:
        """A known id replaces that message and makes it pending again."""
        if isinstance(message, dict) and "id" not in message:
            message = {"id": next(n for n in self._numbers if str(n) not in self._messages), **message}
        message_id, content = _identified(message)
        self._messages[str(message_id)] = content
        self.redeliver(message_id)
        return message_id

    def pending(self, limit: int | None = None) -> list[Record]:
        waiting = (message for key, message in self._messages.items() if key not in self._confirmed)
        return list(islice(waiting, limit))

    def confirm(self, receipt: object) -> str | int:
        message_id, _ = _identified(receipt)
        self._confirmed.add(self._known(message_id))
        return message_id

    def redeliver(self, message_id: str | int) -> None:
        self._confirmed.discard(self._known(message_id))

    def _known(self, message_id: str | int) -> str:
        if str(message_id) not in self._messages:
            raise ShopError(404, f"the queue has no message {message_id!r}")
        return str(message_id)


def _identified(content: object) -> tuple[str | int, Record]:
    if not isinstance(content, dict):
        raise ShopError(422, "the body must be a JSON object", "")
    if type(content.get("id")) not in (str, int):
        raise ShopError(422, "id must be a text or a whole number", "/id")
    return content["id"], content
