"""The demo's story. Every figure that it prints is read back from the run or from the practice shop."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlsplit

from waybill.api import Workspace
from waybill.cli.screen import say
from waybill.cli.views import TerminalObserver, show_run
from waybill.config.errors import RunAborted
from waybill.flows.server import PrefectServer, prefect_server
from waybill.sandbox import Fault, Sandbox
from waybill.starter.copying import template_files, write_files
from waybill.state.folder import create_state_folder


def run_demo(parent: Path, *, serve: bool) -> None:
    """Tells the story. With `serve`, the sandbox, Prefect and the console then stay up until Ctrl-C."""
    with ExitStack() as stack:
        box = stack.enter_context(Sandbox())
        say(f"A practice ERP with {len(box.erp.records('Items')):,} items is at {box.erp.url('v2')}")
        say(f"An empty practice shop is at {box.shop.url}")
        folder = _write_project(parent, box)
        say(f"The project is in {folder.name}/. Starting a Prefect server, which takes a moment...")
        server = stack.enter_context(prefect_server(create_state_folder(folder) / "prefect"))
        os.environ.pop("PREFECT_API_KEY", None)  # meant for another server
        os.environ.update(server.environment)

        workspace = Workspace(folder, stack.enter_context(closing(TerminalObserver())))
        workspace.activate()
        changed = _export_items(box, workspace)
        _import_orders(box, workspace)
        if serve:
            _leave_decisions(box, workspace)

        say("\nWhat to try next:", colour="cyan")
        for step in next_steps(folder, box, changed, serve=serve):
            say(f"  {step}")
        if serve:
            _serve_console(workspace, server)


def next_steps(folder: Path, box: Sandbox, changed: str, *, serve: bool) -> Iterator[str]:
    program = "waybill"
    if not shutil.which(program):
        scripts = Path(sys.executable).parent
        # A second terminal lacks that PATH, so there the program is named in full.
        if sys.platform == "win32":  # for PowerShell
            yield f'$env:PATH = "{scripts};$env:PATH"'
            program = f'& "{scripts / program}"'
        else:
            yield f'export PATH="{scripts}:$PATH"'
            program = shlex.quote(str(scripts / program))
    yield f"cd {folder.name}"
    yield "waybill status items"
    yield f"waybill history --key {changed} --details"
    if not serve:
        erp, shop = (urlsplit(url).port for url in (box.erp.url("v2"), box.shop.url))
        yield "In a second terminal, start the practice systems again, with fresh data:"
        # Any port for Shopware, so that a starter project's sandbox can run beside this one.
        yield f"  {program} sandbox --erp-port {erp} --shop-port {shop} --shopware-port 0"
    yield "Change routes/items.yaml, then: waybill activate && waybill run items --full"
    if not serve:
        yield "cd .. && waybill demo --serve   # stays up, with the console and Prefect's UI"


def _export_items(box: Sandbox, workspace: Workspace) -> str:
    """Returns the key of an item that was changed."""

    def export(title: str, expected: Iterable[str], **options: bool) -> None:
        say(f"\n{title}", colour="cyan")
        box.shop.requests.clear()
        report = workspace.route("items").run(**options)
        show_run(report)
        written = sorted(unquote(request.target.rpartition("/")[2]) for request in box.shop.writes)
        named = f": {', '.join(written)}" if 0 < len(written) <= 10 else "."
        say(f"The shop received {len(written):,} write{'s' * (len(written) != 1)}{named}")
        _expect(not report.needs_attention and written == sorted(expected))

    items = [item for item in box.erp.records("Items") if item["SalesItem"] == "tYES"]
    export(
        "1. Export the sales items, as a Prefect flow run", [item["ItemCode"] for item in items], full=True
    )
    export("2. Run again with nothing changed", [], full=True)

    chosen = [item for item in items if item["Valid"] == "tYES"][100:105]
    renamed, repriced, blocked, withdrawn, deleted = (str(item["ItemCode"]) for item in chosen)
    prices = [price | {"Price": (price["Price"] or 0) + 1} for price in chosen[1]["ItemPrices"]]
    box.erp.update("Items", renamed, {"ItemName": f"New: {chosen[0]['ItemName']}"})
    box.erp.update("Items", repriced, {"ItemPrices": prices})
    box.erp.update("Items", blocked, {"Valid": "tNO"})
    title = f"3. Rename {renamed}, reprice {repriced} and block {blocked} in the ERP; read only the changes"
    export(title, [renamed, repriced, blocked], incremental=True)

    box.erp.update("Items", withdrawn, {"SalesItem": "tNO"})
    box.erp.delete("Items", deleted)
    title = f"4. Stop selling {withdrawn} and delete {deleted}; a cleanup deactivates them in the shop"
    export(title, [withdrawn, deleted], cleanup=True)
    _expect(not any(box.shop.records("articles")[code]["active"] for code in (withdrawn, deleted)))
    return renamed


def _place(box: Sandbox, number: str, sku: str) -> None:
    buyer = {"company": "Example Roofing Ltd", "email": "purchasing@example.com"}
    lines = [{"sku": sku, "quantity": 4}]
    box.shop.enqueue("orders", {"number": number, "deliverBy": "2030-01-15", "buyer": buyer, "lines": lines})


def _import_orders(box: Sandbox, workspace: Workspace) -> None:
    def booked(number: str) -> int:
        count = sum(order["NumAtCard"] == number for order in box.erp.records("Orders"))
        say(f"The ERP holds order {number} {count} time{'s' * (count != 1)}.")
        return count

    route = workspace.route("orders")
    say("\n5. An order arrives. The ERP stores it, but its answer is lost", colour="cyan")
    _place(box, "WEB-1001", "A00001")
    box.erp.faults.append(Fault(method="POST", match="/Orders$", drop=True, after_commit=True))
    show_run(route.run())
    _expect(booked("WEB-1001") == 1)

    say("\n6. An order names an item that the ERP lacks, and waits as a case", colour="cyan")
    _place(box, "WEB-1002", "NEW-1")
    show_run(route.run())
    _expect([case.key for case in workspace.cases()] == ["WEB-1002"])
    say("\n7. Add the item, then: waybill cases retry orders WEB-1002", colour="cyan")
    box.erp.add("Items", {"ItemCode": "NEW-1", "ItemName": "Slate hammer", "SalesItem": "tYES"})
    show_run(route.retry("WEB-1002"))
    _expect(booked("WEB-1002") == 1 and not workspace.cases())


def _leave_decisions(box: Sandbox, workspace: Workspace) -> None:
    say("\n8. Leave a suspended cleanup and two cases for you to decide in the console", colour="cyan")
    codes = [item["ItemCode"] for item in box.erp.records("Items") if item["SalesItem"] == "tYES"]
    for code in codes[-400:]:
        box.erp.update("Items", code, {"SalesItem": "tNO"})
    show_run(report := workspace.route("items").run(cleanup=True))
    _place(box, "WEB-1003", "NEW-2")
    _place(box, "WEB-1004", "NEW-3")
    _place(box, "WEB-1005", "A00002")
    show_run(workspace.route("orders").run())
    box.erp.add("Items", {"ItemCode": "NEW-2", "ItemName": "Slate ripper", "SalesItem": "tYES"})
    say("The ERP now has NEW-2, so a retry of WEB-1003 will work. It still lacks NEW-3.")
    _expect(report.status == "cleanup_suspended" and len(workspace.cases()) == 2)


def _serve_console(workspace: Workspace, prefect: PrefectServer) -> None:
    # These are slow to import, and the story needs none of them.
    from waybill.console.routing import first_link
    from waybill.operations.service import Service
    from waybill.service.serving import ServeOptions, serve

    def ready(service: Service, _: PrefectServer | None) -> None:
        say(f"\nOpen the console with this link, which works once: {first_link(service)}", colour="cyan")
        say(f"Its runs link to Prefect at {prefect.url}, whose password is {prefect.password}")
        say("Press Ctrl-C to stop.")

    with suppress(KeyboardInterrupt):
        serve(workspace.access, ServeOptions(port=0), ready)  # joins the Prefect server of the environment


def _expect(as_told: bool) -> None:
    if not as_told:
        raise RunAborted("the demo did not go as it should; please report this with the output above")


def _write_project(parent: Path, box: Sandbox) -> Path:
    names = (f"waybill-demo-{number}" if number > 1 else "waybill-demo" for number in count(1))
    folder = next(parent / name for name in names if not (parent / name).exists())
    settings = {
        "DEMO_ERP_URL": box.erp.url("v2"),
        "DEMO_ERP_PASSWORD": box.erp.password,
        "DEMO_SHOP_URL": box.shop.url,
        "DEMO_SHOP_TOKEN": box.shop.token,
    }
    env = "".join(f"{name}={value}\n" for name, value in settings.items())
    write_files(folder, template_files(Path(__file__).parents[1] / "demo_project") | {".env": env})
    return folder
