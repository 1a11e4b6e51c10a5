import asyncio
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.site import counts


@pytest.mark.parametrize("arguments", [["--help"], ["validate"], ["activate"], ["run", "items"], ["status"]])
def test_commands_answer_without_importing_prefect(site, arguments):
    site.workspace.activate()
    command = [sys.executable, "-X", "importtime", "-m", "waybill", *arguments]
    result = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert "prefect" not in imported


def test_validate_needs_no_secret_network_or_state(site):
    (site.folder / ".env").unlink()
    site.box.stop()
    assert site.json("validate") == (0, {"valid": True, "findings": []})
    assert not (site.folder / ".waybill").exists()


def test_exit_codes(site, tmp_path):
    site.workspace.activate()
    assert site.command("run", "items").exit_code == 0
    assert site.command("run", "items", "--no-such-option").exit_code == 2
    misspelt = site.command("run", "itmes")
    assert (misspelt.exit_code, misspelt.stderr) == (2, 'no route "itmes"; did you mean "items"?\n')
    site.write("routes/items.yaml", "source: {}")
    assert site.json("validate")[0] == site.json("activate")[0] == 2
    site.folder = tmp_path
    assert "no waybill.yaml" in site.command("status").stderr


def test_status_and_history_as_text(site):
    site.shop.reject = lambda _, article: "\x1b[2J[bold]no" if article["sku"] == "0042" else None
    site.run()
    assert "partially succeeded  39" in site.command("status").output
    assert "40 jobs: 1 awaiting clarification, 39 succeeded" in site.command("status", "items").output
    (header, line) = site.command("history", "--status", "clarification").output.splitlines()
    assert header.split()[:2] == ["Route", "Job"]
    assert ("0042" in line, "[bold]no" in line, "\x1b" in line) == (True, True, False)


def test_a_terminal_shows_a_progress_bar(site):
    site.workspace.activate()
    site.shop.delay = 0.15
    screen, terminal = pty.openpty()
    process = site.spawn("run", "items", stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how a terminal says that its program has ended
        while chunk := os.read(screen, 4096):
            shown += chunk
    assert "succeeded" in process.communicate()[0]
    assert b" of 40 jobs" in shown


def test_a_run_works_inside_a_running_event_loop(site):
    async def notebook_cell():
        return site.run()

    assert counts(asyncio.run(notebook_cell())) == {"succeeded": 40}
