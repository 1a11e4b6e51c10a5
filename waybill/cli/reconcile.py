"""`waybill reconcile`."""

from typing import TYPE_CHECKING, Any

import click

from waybill.cli.common import NEEDS_ATTENTION, Result, active_route, reporting
from waybill.cli.screen import say, table

if TYPE_CHECKING:
    from waybill.api import Workspace
    from waybill.state.reconciliations import Reconciliation

_FINDINGS_SHOWN = 30


@click.command()
@click.argument("route")
@click.option("--repair", is_flag=True, help="Send again what is safe to send, and open cases for the rest.")
@click.option("--since", metavar="DATE", help="Only records from this day on, as in 2026-03-01.")
@click.option("--until", metavar="DATE", help="Only records up to and including this day.")
@click.option("--out", metavar="FILE", help="Write the report to a .csv or .xlsx file.")
@click.option("--last", is_flag=True, help="Show the last result again, and read no system.")
@reporting
def reconcile(workspace: "Workspace", route: str, **options: Any) -> Result:
    """Compare what the target holds with the mapped source of ROUTE. Exits with 1 while findings remain."""
    result = active_route(workspace, route).reconcile(**options)
    return Result(result, lambda: _show(result, options), NEEDS_ATTENTION if result.needs_attention else 0)


def _show(result: "Reconciliation", options: dict[str, Any]) -> None:
    if shown := result.findings[:_FINDINGS_SHOWN]:
        rows = [(one.kind.replace("_", " "), one.label, one.key, one.result, one.in_words) for one in shown]
        table(["Finding", "Record", "Key", "State", "Reason"], rows)
    if len(result.findings) > len(shown):
        say(f"All {result.total:,}: waybill reconcile {result.route} --last --out findings.xlsx")
    colour = "red" if result.needs_attention else "green"
    say(f"{result.route}: reconcile {result.run}: {result.in_words}.", colour=colour)
    for step, why in result.not_checked.items():
        say(f'  The step "{step}" is not checked: {why}.', colour="yellow")
    for note in result.notes:
        say(f"  {note}")
    if options["out"]:
        say(f"The report is in {options['out']}.")
    if result.remaining and not (options["repair"] or options["last"]):
        say(f"Nothing was written to a system. To repair: waybill reconcile {result.route} --repair")


COMMANDS = [reconcile]
