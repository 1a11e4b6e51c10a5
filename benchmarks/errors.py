"""The two ways in which a benchmark gives no figure."""


class BenchmarkFailed(Exception):
    """A process failed or wrote the wrong thing, so no figure of this run can be trusted."""


class Unavailable(Exception):
    """A peer or a scenario cannot run on this machine. It is reported as left out."""
