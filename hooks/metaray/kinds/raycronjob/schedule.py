"""`schedule` and `timeZone`: Kubernetes' dialect of cron, on top of cronsim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import takewhile
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from metaray.kube import duration

_DESCRIPTORS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@hourly": "0 * * * *",
}
_BOUNDS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_TIME_OF_DAY = (0, 1)
"""The indexes of the minute and the hour."""
_VALUE = r"(?:[0-9]{1,2}|[A-Za-z]{3})"
_TERM = re.compile(rf"(?:(?P<any>[*?])|(?P<first>{_VALUE})(?:-(?P<last>{_VALUE}))?)(?:/(?P<step>[0-9]{{1,4}}))?")

_zones = cache(available_timezones)


def zone(name: str) -> ZoneInfo | None:
    return ZoneInfo(name) if name in _zones() else None


@dataclass(frozen=True)
class Schedule:
    expression: str
    every: timedelta | None
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: str, zone: ZoneInfo) -> "Schedule":
        """Raises ValueError with what is wrong."""
        text = text.strip()
        if "TZ" in text:
            raise ValueError("cannot name a time zone; use timeZone")
        if text.startswith("@every "):
            every = duration.parse(text.removeprefix("@every ").strip())
            if not every:
                raise ValueError("needs a duration after @every, such as 90m")
            return cls("", timedelta(seconds=max(int(every.total_seconds()), 1)), zone)
        fields = _DESCRIPTORS.get(text, text).split()
        if len(fields) != len(_BOUNDS):
            raise ValueError("must have five fields, or be a descriptor such as @daily")
        expression = " ".join(_field(field, index) for index, field in enumerate(fields))
        try:
            CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            raise ValueError(f"has a {str(error).lower()}") from error
        return cls(expression, None, zone)

    def next(self, after: datetime) -> datetime | None:
        return after + self.every if self.every else next(self._ticks(after), None)

    def latest(self, after: datetime, until: datetime) -> datetime | None:
        """The last tick between two times. It looks back in growing steps, so years of missed ticks cost little."""
        if self.every:
            count = (until - after) // self.every
            return after + count * self.every if count > 0 else None
        reach = timedelta(minutes=2)
        while True:
            start = until - min(reach, until - after)
            ticks = list(takewhile(lambda tick: tick <= until, self._ticks(start)))
            if ticks or start <= after:
                return ticks[-1] if ticks else None
            reach *= 4

    def _ticks(self, after: datetime) -> Iterator[datetime]:
        """In the hour that a clock repeats, a fixed time of day counts only the first time."""
        ticks = (tick.astimezone(UTC) for tick in CronSim(self.expression, after.astimezone(self.zone)))
        return (tick for tick in ticks if tick > after)


def _field(text: str, index: int) -> str:
    """A field in cronsim's terms."""
    terms = []
    for term in text.split(","):
        match = _TERM.fullmatch(term)
        if not match or int(match["step"] or 1) == 0:
            raise ValueError(f"has a bad field: {text}")
        terms.append(_term(match, index))
    return "*" if "*" in terms else ",".join(terms)


def _term(match: re.Match[str], index: int) -> str:
    """To Kubernetes, `*/2` restricts the day as any range does, and `5/2` is a range."""
    lowest, highest = _BOUNDS[index]
    step = f"/{int(match['step'])}" if match["step"] else ""
    if match["any"] and step in ("", "/1"):
        return "*"
    if match["any"] and index in _TIME_OF_DAY:
        return f"*{step}"
    if match["any"]:
        return f"{lowest}-{highest}{step}"
    if match["last"] or step:
        return f"{match['first']}-{match['last'] or highest}{step}"
    return match["first"]
