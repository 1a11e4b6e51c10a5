"""Times Waybill beside its peers, as whole processes, and checks every record that they write."""

import argparse
import json
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial

from benchmarks.errors import BenchmarkFailed, Unavailable
from benchmarks.measuring import Contender, measure, run_peer, warm_up
from benchmarks.peers.roster import PEERS
from benchmarks.results import Results, summarise
from benchmarks.scenarios import SCENARIOS
from benchmarks.table import as_text
from benchmarks.waybill_run import WAYBILL, run_waybill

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
        default=[name for name, peer in PEERS.items() if not peer.only_on_request],
        metavar="PEER",
        help=f"{', '.join(PEERS)}; default: all but prefect; with no name, Waybill runs alone",
    )
    parser.add_argument("--no-warm-up", action="store_true", help="skip the untimed first run of each")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of tables")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario {unknown[0]}; choose from {', '.join(SCENARIOS)}")
    return arguments


def benchmark(arguments: argparse.Namespace) -> Results:
    results = Results(arguments.repeats)
    contenders: dict[str, Contender] = {WAYBILL: run_waybill}
    with ExitStack() as prepared:
        for name in arguments.peers:
            try:
                contenders[name] = partial(
                    run_peer, PEERS[name], prepared.enter_context(PEERS[name].prepare())
                )
            except Unavailable as reason:
                results.left_out[name] = str(reason)
        if not arguments.no_warm_up:
            warm_up(contenders)
        for name in arguments.scenarios or SCENARIOS:
            scenario = replace(SCENARIOS[name], items=arguments.items or SCENARIOS[name].items)
            try:
                results.scenarios[name] = summarise(
                    scenario, measure(scenario, contenders, arguments.repeats)
                )
            except Unavailable as reason:
                results.left_out[name] = str(reason)
    return results


def main() -> None:
    arguments = parse_arguments()
    try:
        results = benchmark(arguments)
    except BenchmarkFailed as failure:
        sys.exit(f"The benchmark failed: {failure}")
    print(json.dumps(asdict(results), indent=2) if arguments.json else as_text(results))


if __name__ == "__main__":
    main()
