"""Secrets kept in Prefect: `${ERP_PASSWORD}` is the Secret block `erp-password`."""

from typing import Any

from prefect.blocks.system import Secret

from waybill.config.secrets import block_name
from waybill.engine.event_loop import run_blocking


def read_secret_block(variable: str) -> str | None:
    try:
        block: Any = run_blocking(Secret.aload(block_name(variable)))
    except ValueError:  # Prefect's way to say that there is no such block
        return None
    return str(block.get())
