"""Runs a command on copies of a project, and kills it one change to the state's files later each time."""

import copy
import os
import shutil
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import waybill
import waybill.api  # loaded once, before the forks
from tests.site import REPOSITORY
from waybill.cli import cli


def killed_at_each_change(site, *arguments):
    """Yields a site for each thing that a kill -9 of this command can leave behind."""
    command = [sys.executable, "-m", __name__, site.folder, *arguments]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for folder in sorted(site.folder.parent.glob("killed-*")):
        left = copy.copy(site)
        left.folder, left.workspace = folder, waybill.load(folder)
        yield left


def _files(folder):
    return {path: path.stat().st_size for path in (folder / ".waybill").rglob("*.duckdb*")}


def _die_after(changes, folder):
    seen = [_files(folder)]

    def look(frame, event, _):
        frames = [frame, frame.f_back or frame]
        in_state = any(one.f_globals.get("__name__", "").startswith("waybill.state") for one in frames)
        if event == "return" and in_state and (now := _files(folder)) != seen[-1]:
            seen.append(now)
            if len(seen) > changes:
                os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(look)
    sys.setprofile(look)


def _main(project, arguments):
    for changes in count(1):
        folder = shutil.copytree(project, project.with_name(f"killed-{changes:03}"))
        if not (child := os.fork()):
            if arguments[0] != "recover" and (folder / ".waybill/witness").exists():  # it knows a copy
                waybill.load(folder).recover(moved=True)
            _die_after(changes, folder)
            cli([*arguments, "--project", str(folder)])
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            shutil.rmtree(folder)
            sys.exit(code)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2:])
