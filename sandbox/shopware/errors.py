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
    def __init__(
        self, status: int, code: str, detail: str | None, pointer: str | None = None, /, **parameters: object
    ) -> None:
        super().__init__(detail if pointer is None else f"{pointer}: {detail}")
        self.status = status
        title = responses.get(status, "Error")
        entry: Record = {"status": str(status), "code": code, "title": title, "detail": detail}
        if pointer is not None:
            entry["source"] = {"pointer": pointer}
        if parameters:
            entry["meta"] = {"parameters": parameters}
        self.entries = [entry]

    def titled(self, title: str) -> "ShopwareError":
        self.entries[0]["title"] = title
        return self

    def reply(self) -> Reply:
        return json_reply(self.status, {"errors": self.entries})


class Violation(ShopwareError):
    """The validator's objection to one value. The template names its parameters as in `{{ limit }}`."""

    def __init__(self, code: str, template: str, pointer: str, **parameters: object) -> None:
        marked, detail = {f"{{{{ {name} }}}}": str(value) for name, value in parameters.items()}, template
        for mark, value in marked.items():
            detail = detail.replace(mark, value)
        super().__init__(400, code, detail, pointer)
        del self.entries[0]["title"]
        self.entries[0] |= {"template": template, "meta": {"parameters": marked or []}}


class Violations(ShopwareError):
    """Everything that is wrong with one write, in one answer."""

    def __init__(self, errors: list[ShopwareError]) -> None:
        super().__init__(400, CONSTRAINT, " ".join(map(str, errors)))
        self.entries = [entry for error in errors for entry in error.entries]


def database_error(state: str, number: int, text: str) -> ShopwareError:
    """The database's own refusal, which knows nothing of the request's rows."""
    detail = f"An exception occurred while executing a query: SQLSTATE[{state}]: {number} {text}"
    return ShopwareError(500, str(number), detail)


def not_found(entity: str, key: str) -> ShopwareError:
    detail = f'There is no {entity} with the id "{key}".'
    names = {"type": entity, "primaryKey": {"id": key}, "primaryKeyString": f"id({key})"}
    return ShopwareError(404, "FRAMEWORK__RESOURCE_NOT_FOUND", detail, **names)


def bad_request(detail: str) -> ShopwareError:
    return ShopwareError(400, UNCLASSIFIED, detail)
