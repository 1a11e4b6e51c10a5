"""Where the benchmark finds and keeps its files."""

from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parent
REPOSITORY = BENCHMARKS.parent
NODE_RED_INSTALLATION = REPOSITORY / "build" / "node-red"
# Recorded from a real server by others. It is read in place and is no part of the repository.
RECORDED_ITEM = REPOSITORY.parent / "shared" / "data" / "service-layer" / "v2-item.json"
