"""Refusals in the shape of the Admin API."""

from http.client import responses

from waybill.sandbox.wire import Record, Reply, json_reply

# Shopware passes on the codes of Symfony's validator.
BLANK = "c1051bb4-d103-4f74-8988-acbcafc7fdc3"
WRONG_TYPE = "ba785a8c-82cb-4283-967c-3cf342181b40"
TOO_LONG = "d94b19cc-114f-4f44-9cc4-4138e80a87b9"
CONSTRAINT = "FRAMEWORK__WRITE_CONSTRAINT_VIOLATION"
UNCLASSIFIED = "0"


class ShopwareError(Exception):
    def __init__(self, status: int, code: str, detail: str, pointer: str | None = None) -> None:
        super().__init__(detail if pointer is None else f"{pointer}: {detail}")
        self.status = status
        entry: Record = {"status": str(status), "code": code, "detail": detail}
        if pointer is None:
            entry["title"] = responses.get(status, "Error")
        else:
            entry["source"] = {"pointer": pointer}
        self.entries = [entry]

    def reply(self) -> Reply:
        return json_reply(self.status, {"errors": self.entries})


class Violations(ShopwareError):
    """Everything that is wrong with one write, in one answer."""

    def __init__(self, errors: list[ShopwareError]) -> None:
        super().__init__(400, CONSTRAINT, " ".join(map(str, errors)))
        self.entries = [entry for error in errors for entry in error.entries]


class DuplicateKey(ShopwareError):
    """The database's own refusal, which knows nothing of the request's rows."""

    def __init__(self, entity: str, key: str, value: str) -> None:
        detail = f"SQLSTATE[23000]: 1062 Duplicate entry '{value}' for key 'uniq.{entity}.{key}'"
        super().__init__(500, "1062", detail)
        self.entity = entity
        self.value = value


def not_found(entity: str, key: str) -> ShopwareError:
    return ShopwareError(404, "FRAMEWORK__RESOURCE_NOT_FOUND", f'There is no {entity} with the id "{key}".')


def bad_request(detail: str) -> ShopwareError:
    return ShopwareError(400, UNCLASSIFIED, detail)
