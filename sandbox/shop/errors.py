"""The shop's refusals."""

from waybill.sandbox.wire import Reply, json_reply


class ShopError(Exception):
    def __init__(self, status: int, reason: str, pointer: str | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.pointer = pointer  # a JSON pointer into the request body

    def reply(self) -> Reply:
        place = {} if self.pointer is None else {"pointer": self.pointer}
        return json_reply(self.status, {"error": {"message": str(self), **place}})
