"""What the kinds share that speak JSON over HTTP."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from waybill.config.connections import HttpConnection
from waybill.config.errors import WaybillError
from waybill.config.findings import Place
from waybill.config.route import Step
from waybill.config.secrets import REFERENCE
from waybill.config.systems import url_problem
from waybill.connectors.http_options import network_problems
from waybill.connectors.kinds import Kind
from waybill.connectors.protocols import Problem

H = TypeVar("H", bound=HttpConnection)

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_JSON = re.compile(r"\s*[\w.-]+/([\w.-]+[+-])?json\s*(;.*)?", re.IGNORECASE)


class HttpKind(Kind[H]):
    url_fix = ""  # for an address at which the API is not found

    def probe(self, connection: H) -> str | None:
        """An address at which the system itself refuses a stranger in JSON."""
        return None

    def check(self, connection: H, place: Place) -> None:
        for option, problem in network_problems(connection):
            place.at(option).error(*problem.split("; ", 1))
        _check_headers(connection.headers, place.at("headers"))

    def check_step(self, step: Step, place: Place) -> None:
        _check_headers(step.headers, place.at("headers"))

    def takes_hooks(self, connection: H) -> bool:
        return bool(connection.webhook_secret)

    async def diagnose(self, name: str, connection: H, root: Path, error: WaybillError) -> Problem | None:
        from waybill.connectors.diagnosis import diagnose

        return await diagnose(name, connection, root, error, self.probe(connection), self.url_fix)


def check_url(url: str, place: Place, *, allow_query: bool = False) -> None:
    if not REFERENCE.search(url) and (problem := url_problem(url, allow_query=allow_query)):
        place.error(*problem.split("; ", 1))


def _check_headers(headers: Mapping[str, str], place: Place) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            place.at(name).error("not a header name", "use letters, digits and dashes")
        elif name.lower() == "content-type" and not _JSON.fullmatch(value):
            fix = "remove the header, or name a JSON type such as application/vnd.api+json"
            place.at(name).error("documents are sent as JSON, whatever this header says", fix)
