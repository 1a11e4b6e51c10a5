"""Times Waybill beside its peers, as whole processes, and checks every record that they write."""

import argparse
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.chart import as_svg
from benchmarks.errors import BenchmarkFailed
from benchmarks.peers.roster import PEERS
from benchmarks.programme import Programme
from benchmarks.results import Results, merged
from benchmarks.scenarios import SCENARIOS, Scenario
from benchmarks.table import as_text
from benchmarks.targets import verdicts

_MOST_ITEMS = 1_000_000  # item codes have six digits, and must sort as text


def count(text: str) -> int:
    if not 1 <= int(text) <= _MOST_ITEMS:
        raise argparse.ArgumentTypeError(f"expected 1 to {_MOST_ITEMS:,}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}; default: all"
    )
    parser.add_argument("--items", type=count, metavar="N", help="instead of each scenario's own count")
    parser.add_argument("--repeats", type=count, default=5, metavar="N", help="runs of each; default: 5")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        metavar="PEER",
        help=f"instead of each scenario's own: {', '.join(PEERS)}; with no name, Waybill runs alone",
    )
    parser.add_argument(
        "--also", nargs="+", choices=PEERS, default=[], metavar="PEER", help="more peers, where there are any"
    )
    parser.add_argument("--no-warm-up", action="store_true", help="skip the untimed first run of each")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of tables")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write that object after each scenario")
    parser.add_argument(
        "--merge",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE",
        help="start from saved results, and run only the scenarios that are named",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write the main ratios as an SVG chart")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {unknown[0]}; choose from {', '.join(SCENARIOS)}")
    return arguments


def chosen(name: str, arguments: argparse.Namespace) -> Scenario:
    scenario = SCENARIOS[name]
    peers = [*scenario.peers, *(arguments.also if scenario.peers else ())]
    if arguments.peers is not None and not (scenario.deployed or scenario.scaling):
        peers = [*arguments.peers, *arguments.also]
    items = scenario.items if name == "small" else arguments.items or scenario.items
    return replace(scenario, items=items, peers=tuple(dict.fromkeys(peers)))


def as_json(results: Results) -> str:
    return json.dumps(asdict(results) | {"targets": list(map(asdict, verdicts(results)))}, indent=2)


def main() -> None:
    arguments = parse_arguments()
    try:
        results = merged(arguments.merge)
    except (OSError, ValueError) as error:
        sys.exit(f"The saved results cannot be read: {error}")
    names = arguments.scenarios or ([] if arguments.merge else SCENARIOS)
    try:
        with Programme(results, arguments.repeats, warming_up=not arguments.no_warm_up) as programme:
            for name in names:
                programme.run(chosen(name, arguments))
                if arguments.save:
                    arguments.save.write_text(as_json(results))
    except BenchmarkFailed as failure:
        sys.exit(f"The benchmark failed: {failure}")
    print(as_json(results) if arguments.json else as_text(results))
    if arguments.save and not names:
        arguments.save.write_text(as_json(results))
    if arguments.chart:
        arguments.chart.write_text(as_svg(results), "utf-8")


if __name__ == "__main__":
    main()
