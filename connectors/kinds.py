"""The kinds of system: the connector for each, and what it implies for a step."""

from importlib import import_module
from pathlib import Path
from threading import Thread

from waybill.config.connections import Connection, ServiceLayerConnection, ShopwareConnection
from waybill.config.route import Step
from waybill.config.structure import Structure
from waybill.connectors.protocols import Connector, Conventions
from waybill.connectors.service_layer.conventions import service_layer_conventions
from waybill.connectors.shopware.conventions import shopware_conventions


def prepare_to_connect() -> None:
    """Importing aiohttp reads the system's certificates, which leaves the GIL to other work for 50 ms."""
    Thread(target=import_module, args=["aiohttp"], name="waybill-import").start()


def open_connector(name: str, connection: Connection, root: Path) -> Connector:
    """Needs a running event loop, and a connection whose secrets are filled in."""
    # Imported here, because validation needs no HTTP library.
    if isinstance(connection, ServiceLayerConnection):
        from waybill.connectors.service_layer.connector import ServiceLayerConnector

        return ServiceLayerConnector(name, connection, root)
    if isinstance(connection, ShopwareConnection):
        from waybill.connectors.shopware.connector import ShopwareConnector

        return ShopwareConnector(name, connection, root)
    from waybill.connectors.rest import RestConnector

    return RestConnector(name, connection, root)


def conventions_for(connection: Connection | None, step: Step, structure: Structure | None) -> Conventions:
    if isinstance(connection, ServiceLayerConnection):
        return service_layer_conventions(step, structure)
    if isinstance(connection, ShopwareConnection):
        return shopware_conventions(step, structure)
    return Conventions()
