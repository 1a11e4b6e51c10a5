"""`type: rest`: any API that speaks JSON over HTTP."""

from pathlib import Path

from waybill.config.conditions import Conditions
from waybill.config.connections import OAuth2
from waybill.config.findings import Place
from waybill.config.route import ReadingBack, Source, Step
from waybill.connectors import graphql
from waybill.connectors.http_kind import HttpKind, check_url
from waybill.connectors.protocols import Connector, Conventions
from waybill.connectors.read_back import ReadBack
from waybill.connectors.rest_settings import RestConnection
from waybill.mapping import compile_plain_path


class Rest(HttpKind[RestConnection]):
    settings = RestConnection
    shapes_requests = True

    def open(self, name: str, connection: RestConnection, root: Path) -> Connector:
        from waybill.connectors.rest import RestConnector

        return RestConnector(name, connection, root)

    def check(self, connection: RestConnection, place: Place) -> None:
        super().check(connection, place)
        if isinstance(connection.auth, OAuth2):
            check_url(connection.auth.token_url, place.at("auth", "token_url"), allow_query=True)
        for option in ("paging", "delta_token"):
            for name in ("path", "total"):
                if path := getattr(getattr(connection, option), name, None):
                    compile_plain_path(path, place.at(option, name))

    def check_source(self, source: Source, place: Place) -> None:
        super().check_source(source, place)
        if source.graphql:
            graphql.check_query(source.graphql, place.at("graphql"))

    def check_step(self, step: Step, place: Place) -> None:
        super().check_step(step, place)
        if step.graphql or (step.update and step.update.graphql):
            graphql.check_step(step, place)

    def has_delta_token(self, connection: RestConnection) -> bool:
        return connection.delta_token is not None

    def success(self, connection: RestConnection) -> Conditions:
        return connection.success

    def read_back(self, step: Step, target: Conventions) -> ReadBack | str:
        if isinstance(options := step.read_back, ReadingBack) and options.list:
            return ReadBack("list", options.list, (options.key,) if options.key else ())
        return ReadBack("single")


KIND = Rest()
