"""Key figures of the last 24 hours, with the 24 before as their trend."""

from dataclasses import dataclass

from waybill.state.figures import Figures, Period

_PERIOD_SECONDS = 24 * 3600
_STEP_SECONDS = 900  # the periods move on in steps, so that an idle route's figures are not worked out anew
_FEWEST_FOR_P95 = 20


@dataclass(frozen=True)
class PeriodFigures:
    operations: int  # a record that a scan finds unchanged is none
    error_rate: float | None  # in percent of the settled operations
    runtime_seconds: float | None  # 95% stayed below it, unless it is the maximum
    runtime_is_maximum: bool
    max_runtime_seconds: float | None


@dataclass(frozen=True)
class KeyFigures:
    last_24_hours: PeriodFigures
    previous_24_hours: PeriodFigures


def key_figures(figures: Figures, now: float) -> KeyFigures:
    return KeyFigures(*map(_period_figures, figures.periods(now - now % _STEP_SECONDS, _PERIOD_SECONDS)))


def _period_figures(period: Period) -> PeriodFigures:
    few = period.operations < _FEWEST_FOR_P95
    p95, maximum = (
        None if seconds is None else round(seconds, 3) for seconds in (period.p95_seconds, period.max_seconds)
    )
    error_rate = round(100 * period.failed / period.settled, 2) if period.settled else None
    return PeriodFigures(period.operations, error_rate, maximum if few else p95, few, maximum)
