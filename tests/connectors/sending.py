"""Hands changes to a project's connector, as the write stage does."""

import asyncio

from waybill.config import json_codec
from waybill.config.project import Project
from waybill.config.secrets import Secrets
from waybill.connectors.kinds import open_connector
from waybill.connectors.protocols import Change
from waybill.delivery.outcomes import Applied, NotApplied


def change(method, path, document=None, **options):
    body = b"" if document is None else json_codec.encode(document)
    return Change(method, path, body, **{"repeatable": method != "POST"} | options)


def using(site, name, work):
    async def scenario():
        connection = Project.read(site.folder).settings.connections[name]
        connector = open_connector(name, Secrets(site.folder).resolve(name, connection), site.folder)
        try:
            return await work(connector)
        finally:
            await connector.aclose()

    return asyncio.run(scenario())


def deliver(site, name, *changes, bulk=None):
    return using(site, name, lambda connector: connector.deliver(changes, bulk))


def preview(site, name, one):
    return using(site, name, lambda connector: connector.preview(one))


def told(replies):
    """Each outcome in a few words."""
    return [_told(reply.outcome) for reply in replies]


def _told(outcome):
    if isinstance(outcome, NotApplied):
        return outcome.cause
    start = "applied" if isinstance(outcome, Applied) else "unknown" + " away" * outcome.away
    return start + " late" * outcome.may_land_late
