"""Time limits that count only the time in which the operator was watching.

Two syncs that find the same trouble say nothing of the time between them, if the operator was away. So a timer asks
for a sync about ten times before its limit, and notes each in the status. A sync that comes much later than it was
asked for has found an outage, and its delay does not count.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from metaray.api.base import INT32_MAX, Timer

_PROBES = 10
_SHORTEST_PERIOD_SECONDS, _LONGEST_PERIOD_SECONDS = 2, 120
_TOLERATED_DELAY_SECONDS = 5


@dataclass(frozen=True)
class RunningTimer:
    stored: Timer
    limit_seconds: float

    @classmethod
    def at(cls, now: datetime, earlier: Timer | None, limit_seconds: float) -> "RunningTimer":
        """Starts a timer, or goes on with an earlier one. One that has run out never changes again."""
        if not earlier:
            return cls(Timer(start_time=now, last_probe_time=now), limit_seconds)
        timer = cls(earlier, limit_seconds)
        if not timer.next_probe_time or now < timer.next_probe_time:
            return timer
        delay = int((now - timer.next_probe_time).total_seconds())
        away = earlier.away_seconds
        if delay > _TOLERATED_DELAY_SECONDS:
            away = min(away + delay, INT32_MAX)
        return cls(Timer(start_time=earlier.start_time, last_probe_time=now, away_seconds=away), limit_seconds)

    @property
    def remaining_seconds(self) -> float:
        """As of the last probe."""
        watched = (self.stored.last_probe_time - self.stored.start_time).total_seconds() - self.stored.away_seconds
        return self.limit_seconds - watched

    @property
    def has_run_out(self) -> bool:
        return self.remaining_seconds <= 0

    @property
    def next_probe_time(self) -> datetime | None:
        if self.has_run_out:
            return None
        period = min(max(self.limit_seconds // _PROBES, _SHORTEST_PERIOD_SECONDS), _LONGEST_PERIOD_SECONDS)
        return self.stored.last_probe_time + timedelta(seconds=min(period, math.ceil(self.remaining_seconds)))
