"""The long simulation, on all cores: `make simulate`."""

import argparse
import os
import random
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import count, cycle

from tests.simulation.machine import simulate
from tests.simulation.model import tally
from tests.simulation.project import PROJECTS


def one_round(examples, project, seed):
    tally.clear()
    try:
        simulate(project, examples, seed)
    except Exception:
        again = f'make simulate STEPS=1 SEED={seed} PROJECT="{project}" EXAMPLES={examples}'
        return tally, f"{traceback.format_exc()}\nTo see it again: {again}"
    return tally, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--project", choices=PROJECTS)
    parser.add_argument("--examples", type=int, default=25, help="in each round")
    options = parser.parse_args()
    rounds = zip(cycle([options.project] if options.project else PROJECTS), count(options.seed))
    cores = os.cpu_count() if options.steps > 1 else 1
    total, steps, started, running, failures = Counter(), 0, time.monotonic(), set(), []
    print(f"Seed {options.seed}", flush=True)
    with ProcessPoolExecutor(cores) as pool:
        while True:
            while len(running) < cores and steps < options.steps and not failures:
                running.add(pool.submit(one_round, options.examples, *next(rounds)))
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for counts, failure in (one.result() for one in done):
                total += counts
                failures += [failure] if failure else []
            steps = sum(number for (kind, _), number in total.items() if kind == "step")
            print(f"{steps:,} steps in {time.monotonic() - started:.0f} s", flush=True)
    for (kind, name), number in sorted(total.items()):
        print(f"{number:>9,}  {kind}: {name}")
    if failures:
        raise SystemExit(failures[0])
    print(f"{steps:,} steps, and every invariant held")


if __name__ == "__main__":
    main()
