"""A job's attempts on one time axis, drawn to scale."""

from dataclasses import dataclass
from datetime import datetime

from metaray.api.attempts import Attempt
from metaray.view import timeline
from metaray.view.timeline import Phase

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)
_MOST_TICKS = 5


@dataclass(frozen=True)
class Bar:
    phase: Phase
    left: float
    """In per cent of the axis, as is the width."""
    width: float


@dataclass(frozen=True)
class Chart:
    lanes: list[tuple[Attempt, list[Bar]]]
    ticks: list[tuple[float, int]]
    """Each one's place in per cent, and its seconds since the first attempt began."""


def of(attempts: list[Attempt], now: datetime, *, has_own_cluster: bool) -> Chart:
    phases = [timeline.phases(attempt, now, has_own_cluster=has_own_cluster) for attempt in attempts]
    start = min((phase.start for own in phases for phase in own), default=now)
    span = max([1.0, *((phase.end - start).total_seconds() for own in phases for phase in own)])

    def per_cent(seconds: float) -> float:
        return round(100 * seconds / span, 3)

    bars = [[Bar(p, per_cent((p.start - start).total_seconds()), per_cent(p.seconds)) for p in own] for own in phases]
    step = next((s for s in _STEPS if span / s <= _MOST_TICKS), _STEPS[-1] * int(span / _STEPS[-1] / _MOST_TICKS + 1))
    ticks = [(per_cent(second), second) for second in range(0, int(span * 0.92) + 1, step)]
    return Chart(list(zip(attempts, bars, strict=True)), ticks)
