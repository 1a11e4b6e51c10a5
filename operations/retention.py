"""Applies the retention settings, at most once a day."""

import logging
import time

from waybill.config.errors import WaybillError
from waybill.engine.engine import Engine

_DAY = 86_400


def apply_retention_if_due(engine: Engine, now: float | None = None) -> None:
    """A failure is only logged: it must not spoil the report of the run that came before."""
    now, store = now or time.time(), engine.store
    if abs(now - store.retention_applied_at()) < _DAY:  # the clock may have been set back
        return
    settings = engine.active.project.settings.retention
    try:
        store.apply_retention(now, now - settings.history_days * _DAY, now - settings.payload_days * _DAY)
    except WaybillError as error:
        logging.getLogger("waybill").warning("Old history could not be dropped: %s", error)
