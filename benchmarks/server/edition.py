"""How the items change between the runs of the scale scenario. Each edition builds on the one before."""

from typing import Literal

Edition = Literal["original", "changed", "thinned"]


def changed(count: int) -> range:
    return range(3, count, 10)


def gone(count: int) -> range:
    return range(7, count, 100)
