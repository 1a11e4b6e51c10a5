"""`type: service_layer`: SAP Business One."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from waybill.config.findings import Place
from waybill.config.registry import Filled
from waybill.config.route import Source, Step
from waybill.config.structure import RecordType, Structure
from waybill.connectors.http_kind import HttpKind, check_url
from waybill.connectors.notices import Notice
from waybill.connectors.protocols import Connector, Conventions, Feed, Procedures
from waybill.connectors.read_back import ReadBack
from waybill.connectors.references import Referenced
from waybill.connectors.service_layer.conventions import DOCUMENTS, service_layer_conventions
from waybill.connectors.service_layer.endpoints import is_saved_query
from waybill.connectors.service_layer.events import webhook_notices
from waybill.connectors.service_layer.labels import default_label
from waybill.connectors.service_layer.odata import single_fetch_path
from waybill.connectors.service_layer.read_back import service_layer_read_back
from waybill.connectors.service_layer.references import referenced_by
from waybill.connectors.service_layer.settings import ServiceLayerConnection
from waybill.mapping.transformations.object_types import OBJECT_TYPES


class ServiceLayer(HttpKind[ServiceLayerConnection]):
    settings = ServiceLayerConnection
    structure_from = "$metadata"
    is_erp = True
    creation_dates = ("CreateDate", "CreationDate")  # of master data, of documents
    change_dates = ("UpdateDate",)
    document_dates = ("DocDate",)
    total_fields = ("DocTotalFc", "DocTotal")
    currency_field = "DocCurrency"
    false_utc = True
    types_paths = True
    signature_header = "x-b1-webhook-signature"
    handshake_header = "x-b1-webhook-token"
    url_fix = "end the url with /b1s/v2 or /b1s/v1"

    def open(self, name: str, connection: ServiceLayerConnection, root: Path) -> Connector:
        from waybill.connectors.service_layer.connector import ServiceLayerConnector

        return ServiceLayerConnector(name, connection, root)

    def company(self, filled: Filled) -> str:
        return filled("company")

    def check(self, connection: ServiceLayerConnection, place: Place) -> None:
        super().check(connection, place)
        if connection.webhook_url:
            check_url(connection.webhook_url, at := place.at("webhook_url"))
            if not connection.webhook_secret:
                at.error("the service takes no unsigned hooks", "add `webhook_secret`")
            if connection.url.rstrip("/").endswith("/v1"):
                at.error("only v2 of the Service Layer has webhooks", "use /b1s/v2, or `outbox: true`")

    def check_source(self, source: Source, place: Place) -> None:
        if source.records:
            place.at("records").error("a Service Layer's answers have a fixed shape", "remove it")
        endpoint = source.endpoint or ""
        if "?" in endpoint and (not is_saved_query(endpoint) or re.search(r"[?&]\$", endpoint)):
            place.at("endpoint").error("Waybill builds the query itself", "use source.filter")
        elif endpoint.lstrip("/").startswith("SQLQueries(") and not is_saved_query(endpoint):
            place.at("endpoint").error("not a saved query's list", "write it as SQLQueries('name')/List")

    def endpoint(self, text: str) -> str:
        return text.rstrip("/")

    def label(self, endpoint: str, record_type: RecordType | None) -> str:
        return default_label(endpoint, record_type)

    def is_saved_query(self, endpoint: str) -> bool:
        return is_saved_query(endpoint)

    def fetch_path(self, endpoint: str, record_type: RecordType) -> str:
        return single_fetch_path(endpoint, record_type)

    def conventions(self, step: Step, structure: Structure | None) -> Conventions:
        return service_layer_conventions(step, structure)

    def read_back(self, step: Step, target: Conventions) -> ReadBack | str:
        return service_layer_read_back(target)

    def is_document(self, step: Step) -> bool:
        return step.path.strip("/") in DOCUMENTS

    def referenced_by(self, field: str, owner: RecordType | None, structure: Structure) -> Referenced | None:
        return referenced_by(field, owner, structure)

    def notices(self, entry: dict[str, Any]) -> list[Notice] | None:
        return webhook_notices(entry)

    def reports_events(self, name: str) -> bool:
        return name in OBJECT_TYPES or name.startswith("U_")

    def feeds(self, connection: ServiceLayerConnection) -> Mapping[str, Callable[[], Feed]]:
        from waybill.connectors.service_layer.feeds import Outbox, Subscription

        feeds: dict[str, Callable[[], Feed]] = (
            {"subscription": Subscription} if connection.webhook_url else {}
        )
        return feeds | ({"outbox": Outbox} if connection.outbox else {})

    def procedures(self, database: str) -> Procedures:
        from waybill.connectors.service_layer.outbox_sql import OutboxSql

        return OutboxSql(database)

    def probe(self, connection: ServiceLayerConnection) -> str:
        return connection.url.rstrip("/") + "/$metadata"


KIND = ServiceLayer()
