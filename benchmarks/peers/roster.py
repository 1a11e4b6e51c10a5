"""The peers, and how each is started."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from benchmarks.peers.preparation import NODE_RED_FILES, node_red, prefect, python_package


@dataclass(frozen=True)
class Peer:
    name: str
    command: tuple[str, ...]  # the mode, put or bulk, is appended
    prepare: Callable[[], AbstractContextManager[dict[str, str]]]


def _module(name: str, *arguments: str) -> tuple[str, ...]:
    return (sys.executable, "-m", f"benchmarks.peers.{name}", *arguments)


_NODE_RED = ("node", str(NODE_RED_FILES / "run.js"))

PEERS = {
    peer.name: peer
    for peer in (
        Peer("dlt-threads", _module("dlt_pipeline", "threads"), partial(python_package, "dlt")),
        Peer("dlt-aiohttp", _module("dlt_pipeline", "aiohttp"), partial(python_package, "dlt")),
        Peer("node-red-javascript", (*_NODE_RED, "javascript"), node_red),
        Peer("node-red-declarative", (*_NODE_RED, "declarative"), node_red),
        Peer("script", _module("aiohttp_script"), partial(python_package, "aiohttp")),
        Peer("prefect", _module("prefect_tasks"), prefect),
    )
}
