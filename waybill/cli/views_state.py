"""Snapshots, their differences and a restore, as people read them."""

from collections.abc import Mapping, Sequence

from waybill.cli.screen import say, table
from waybill.cli.views import local_time
from waybill.operations.backup import RestoreReport
from waybill.operations.snapshots import Comparison, SnapshotEntry

_FILES_NAMED = 5
_LINE_COLOURS = {"+": "green", "-": "red"}


def show_snapshots(entries: Sequence[SnapshotEntry]) -> None:
    if not entries:
        say("No snapshots yet; run `waybill activate`.")
        return
    rows = [
        (one.id, "active" * one.active, local_time(one.created_at), _some(one.changed_files))
        for one in entries
    ]
    table(["Snapshot", "", "Created", "Changed"], rows)


def _some(names: Sequence[str]) -> str:
    others = len(names) - _FILES_NAMED
    return ", ".join(names[:_FILES_NAMED]) + f" and {others} more" * (others > 0)


def show_files(files: Mapping[str, str]) -> None:
    for name, text in files.items():
        if len(files) > 1:
            say(f"# {name}", colour="cyan")
        say(text.rstrip("\n"))


def show_comparison(comparison: Comparison) -> None:
    new = "The draft" if comparison.new is None else f"Snapshot {comparison.new}"
    if comparison.old is None:
        say("No snapshot is active yet.")
    else:
        say(f"{new} {'differs from' if comparison.files else 'equals'} snapshot {comparison.old}.")
    for file in comparison.files:
        say(f"\n{file.file}: {file.change}", colour="cyan")
        for line in file.lines or ["  in a secret, or in the ends of its lines"]:
            say(line, colour=_LINE_COLOURS.get(line[0]))


def show_restore(report: RestoreReport) -> None:
    say(f"Restored the state of {local_time(report.backup_at)}; snapshot {report.snapshot} is active.")
    if report.set_aside:
        say(f"The state that it replaces is in {report.set_aside}.")
    say("All routes are paused. Their targets may hold records that were created after the backup,")
    say("so a create without `find` opens a case. For each route:")
    say("  1. waybill run ROUTE")
    say("  2. waybill cases resolve ROUTE KEY --key TARGET_KEY, or --not-there, for its cases")
    say("  3. waybill restore --lift ROUTE")
    say("  4. waybill resume ROUTE")
