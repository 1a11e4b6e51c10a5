"""Commands for the first hour: the demo, the practice systems, a starter project, and its connections."""

import shlex
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, plain_errors, reporting
from waybill.cli.screen import say
from waybill.config.errors import ConfigError

_PORT = click.IntRange(0, 65535)
if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.operations.checking import Check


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
    from waybill.sandbox import Sandbox, open_for_business, write_invoices

    with plain_errors(), ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            box = stack.enter_context(Sandbox(items, seed, erp_port, shop_port, shopware_port=shopware_port))
        except OSError as error:
            fix = "choose --erp-port, --shop-port and --shopware-port"
            raise ConfigError(f"the sandbox cannot listen: {error.strerror}; {fix}") from None
        open_for_business(box)
        write_invoices(box)
        box.shop.delay = delay
        erp = box.erp
        say(f"ERP   {erp.url('v2')}  company {erp.company}, user {erp.username}, password {erp.password}")
        say(f"Shop  {box.shop.url}  bearer token {box.shop.token}")
        shopware = box.shopware
        say(f"Shopware  {shopware.url}  client {shopware.client_id}, secret {shopware.client_secret}")
        say("Press Ctrl-C to stop.")
        while True:
            time.sleep(60)  # which Ctrl-C ends on Windows too


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--template", type=click.Choice(["shopware", "rest"]), default="shopware", show_default=True)
def init(folder: Path, template: str) -> None:
    """Write a starter project, which runs against `waybill sandbox` as it stands."""
    from waybill.starter.copying import start_project

    with plain_errors():
        names = start_project(template, folder)
    routes = [Path(name).stem for name in names if name.startswith("routes/")]
    say(f"Wrote a project to {folder} with the routes {', '.join(routes)}.")
    say("\nWhat to try next:", colour="cyan")
    say("  waybill sandbox   # in a second terminal")
    for line in (f"cd {shlex.quote(str(folder))}", "waybill check", "waybill activate", "waybill run items"):
        say(f"  {line}")
    say("For real systems, start with the addresses and credentials in .env.")


@click.command()
@click.argument("connection", required=False)
@reporting
def check(workspace: "Workspace", connection: str | None) -> Result:
    """Try the draft's connections, and say what is wrong with each. Nothing is written to them."""
    checks = workspace.check(connection)
    ok = not any(one.problems for one in checks)
    return Result({"ok": ok, "connections": checks}, lambda: _show(checks), 0 if ok else NEEDS_ATTENTION)


def _show(checks: "list[Check]") -> None:
    for one in checks:
        verdict, colour = ("needs attention", "red") if one.problems else ("fine", "green")
        say(f"{one.connection}: {verdict}", colour=colour)
        for line in one.found:
            say(f"  {line}")
        for problem in one.problems:
            say(f"  Problem: {problem.message}\n  To do:   {problem.fix}")
    if not checks:
        say("waybill.yaml has no connection.")


COMMANDS = [demo, sandbox, init, check]
