"""The Service Layer's refusals, with its codes."""


class ErpError(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def bad_query(reason: str) -> ErpError:
    return ErpError(400, 201, f"Query string error - {reason}")


def unknown_property(name: str) -> ErpError:
    return ErpError(400, 201, f"Property '{name}' is invalid")


def unknown_resource() -> ErpError:
    return ErpError(400, 200, "Unrecognized resource path.")


def unsupported_action() -> ErpError:
    return ErpError(400, -5006, "The requested action is not supported for this object.")


def invalid_session() -> ErpError:
    return ErpError(401, 301, "Invalid session or session already timeout.")
