"""Where an attempt's time went."""

from dataclasses import dataclass
from datetime import datetime

from metaray.api.attempts import Attempt

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


@dataclass(frozen=True)
class Phase:
    name: str
    start: datetime
    end: datetime

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


def phases(attempt: Attempt, now: datetime, *, has_own_cluster: bool) -> list[Phase]:
    """Each phase ends at a recorded time. The first whose end was never reached takes the rest."""
    if not attempt.creation_time:
        return []
    ends = [("waiting", attempt.cluster_ready_time)]
    if has_own_cluster:
        ends = [("scheduling", attempt.pods_scheduled_time), ("starting", attempt.cluster_ready_time)]
    ends += [("submitting", attempt.submission_time), ("running", None)]
    start, last, found = attempt.creation_time, attempt.end_time or now, []
    for index, (name, end) in enumerate(ends):
        later = [moment for _, moment in ends[index:] if moment]
        if end or not later:  # a driver can be submitted a moment before its cluster counts as ready
            found.append(Phase(name, start, max(min([*later, last]), start)))
            start = found[-1].end
        if not later:
            break
    return found


def duration(seconds: float) -> str:
    """As kubectl writes an age: 45s, 3m20s, 2h5m."""
    rest = max(int(seconds), 0)
    parts: list[str] = []
    for unit, size in _UNITS:
        amount, rest = divmod(rest, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return "".join(parts[:2]) or "0s"
