"""Commands that need no real system."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from waybill.cli.common import plain_errors
from waybill.cli.screen import say
from waybill.config.errors import ConfigError

if TYPE_CHECKING:
    from waybill.sandbox import Sandbox

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option("--serve", is_flag=True, help="Afterwards, open the console and keep everything running.")
def demo(serve: bool) -> None:
    """Watch items go from a practice ERP to a practice shop, offline."""
    from waybill.cli.demo import run_demo

    with plain_errors():
        run_demo(Path.cwd(), serve=serve)


@click.command()
@click.option("--erp-port", type=_PORT, default=50000, show_default=True)
@click.option("--shop-port", type=_PORT, default=50001, show_default=True)
@click.option("--shopware-port", type=_PORT, default=50002, show_default=True)
@click.option("--items", type=click.IntRange(0, 1_000_000), default=1200, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True, help="The same seed gives the same data.")
@click.option(
    "--delay", type=click.FloatRange(0, 600), default=0, help="Seconds that the shop takes to answer."
)
def sandbox(erp_port: int, shop_port: int, shopware_port: int, items: int, seed: int, delay: float) -> None:
    """Serve the practice ERP and shops on this machine, with a few orders to import."""
    from waybill.sandbox import Sandbox, open_for_business

    with (
        plain_errors(),
        _listening(Sandbox(items, seed, erp_port, shop_port, shopware_port=shopware_port)) as box,
    ):
        open_for_business(box)
        box.shop.delay = delay
        erp = box.erp
        say(f"ERP   {erp.url('v2')}  company {erp.company}, user {erp.username}, password {erp.password}")
        say(f"Shop  {box.shop.url}  bearer token {box.shop.token}")
        shopware = box.shopware
        say(f"Shopware  {shopware.url}  client {shopware.client_id}, secret {shopware.client_secret}")
        _wait_for_ctrl_c()


@contextmanager
def _listening(box: "Sandbox") -> Iterator["Sandbox"]:
    try:
        box.start()
    except OSError as error:
        raise ConfigError(
            f"the sandbox cannot listen: {error.strerror}; choose --erp-port, --shop-port and --shopware-port"
        ) from None
    try:
        yield box
    finally:
        box.stop()


def _wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        say("Press Ctrl-C to stop.")
        threading.Event().wait()


COMMANDS = [demo, sandbox]
