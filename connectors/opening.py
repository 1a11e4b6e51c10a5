"""Chooses the connector for a connection."""

from pathlib import Path

from waybill.config.connections import Connection, ServiceLayerConnection
from waybill.connectors.protocols import Connector
from waybill.connectors.rest.connector import RestConnector
from waybill.connectors.service_layer.connector import ServiceLayerConnector


def open_connector(name: str, connection: Connection, root: Path) -> Connector:
    """Needs a running event loop, and a connection whose secrets are filled in."""
    if isinstance(connection, ServiceLayerConnection):
        return ServiceLayerConnector(name, connection, root)
    return RestConnector(name, connection, root)
