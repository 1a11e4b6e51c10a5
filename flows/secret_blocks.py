"""Secrets kept in Prefect: `${ERP_PASSWORD}` is the Secret block `erp-password`."""

from typing import Any

from prefect.blocks.system import Secret

from waybill.config.secrets import block_name


def read_secret_block(variable: str) -> str | None:
    try:
        block: Any = Secret.load(block_name(variable), _sync=True)  # type: ignore[call-arg]
    except ValueError:  # Prefect's way to say that there is no such block
        return None
    return str(block.get())
