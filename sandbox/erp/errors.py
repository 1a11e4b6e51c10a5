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


def invalid_data(reason: str) -> ErpError:
    return ErpError(400, -5002, reason)


def no_matching_record() -> ErpError:
    return ErpError(404, -2028, "No matching records found (ODBC -2028)")


def too_long(name: str, structure_name: str) -> ErpError:
    return invalid_data(f"Value too long in property '{name}' of '{structure_name}'")


def unsupported_action() -> ErpError:
    return ErpError(400, -5006, "The requested action is not supported for this object.")


def invalid_session() -> ErpError:
    return ErpError(401, 301, "Invalid session or session already timeout.")
