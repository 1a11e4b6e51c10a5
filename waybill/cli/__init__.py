"""The `waybill` command. Exit 0: done; 1: records or the run need attention; 2: wrong call or configuration.

Commands import what they need when they run, so that `--help` answers at once.
"""

import atexit
import gc
import io
import logging
import os
import signal
import sys

import click

from waybill.cli import cases, configure, getting_started, operating, reconcile, runs, state, workbench
from waybill.cli.common import project_option
from waybill.cli.screen import LogFormatter


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="waybill")
@project_option
def cli(project: str | None) -> None:
    """Keeps SAP Business One in step with shops and other systems. New here? Try `waybill demo`."""


for module in (getting_started, configure, workbench, runs, reconcile, cases, operating, state):
    for command in module.COMMANDS:
        cli.add_command(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would fail on most letters
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if logging.lastResort:
        logging.lastResort.setFormatter(LogFormatter())
    # The command prints its own report; Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    if sys.platform == "win32":  # as some service wrappers stop a program
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    # Two costs of each start, for what no command uses: httpx's own command line, and pydantic's plug-ins.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # The next two defaults each cost a run a third of its speed.
    # DuckDB takes the GIL back many times in a statement, and waits a whole interval each time.
    sys.setswitchinterval(0.0002)
    # Imports and records in flight are many containers and no cycles, so frequent collections find nothing.
    gc.set_threshold(500_000, 10, 10)
    atexit.register(gc.freeze)  # nor does the collection at exit
    cli(prog_name="waybill")
