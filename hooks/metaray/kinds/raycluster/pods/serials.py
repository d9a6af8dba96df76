"""The serials behind a group's pod names.

A stale sync must ask for the same name again, so that no pod is made twice. Ray's autoscaler breaks on a name that
comes back. So a new replica takes the lowest serial that has never been seen, and the status remembers those that have.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple

from metaray.api.raycluster import Serials

_RUN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?(?:@([0-9]{1,9}))?")
_MOST_ASKED = 100_000


class _Run(NamedTuple):
    """Serials in a row, whose replica indexes are in a row too."""

    first: int
    last: int
    first_index: int

    @property
    def serials(self) -> range:
        return range(self.first, self.last + 1)

    def index_of(self, serial: int) -> int:
        return self.first_index + serial - self.first

    def is_continued_by(self, serial: int, index: int) -> bool:
        return serial == self.last + 1 and index == self.index_of(serial)


class SerialRanges:
    def __init__(self, stored: Serials) -> None:
        self._seen = _merged((first, last) for first, last, _ in _runs(stored.seen))
        asked = ((serial, run.index_of(serial)) for run in _runs(stored.asked) for serial in run.serials)
        self.asked = dict(islice(asked, _MOST_ASKED))
        """The replica index of each serial that may have a pod which we have not seen."""

    def has_seen(self, serial: int) -> bool:
        place = bisect_right(self._seen, serial, key=lambda run: run[0])
        return place > 0 and serial <= self._seen[place - 1][1]

    def see(self, serials: Iterable[int]) -> None:
        self._seen = _merged([*self._seen, *((serial, serial) for serial in serials)])
        self.asked = {serial: index for serial, index in self.asked.items() if not self.has_seen(serial)}

    @property
    def highest(self) -> int:
        """The highest serial that has, or may have, a pod."""
        return max([0, *self.asked, *(last for _, last in self._seen)])

    def unseen(self) -> Iterator[int]:
        """Every serial that is still free, lowest first."""
        start = 0
        for first, last in self._seen:
            yield from range(start, first)
            start = last + 1
        yield from count(start)

    def ask(self, serials: list[int], taken_indexes: set[int]) -> dict[int, int]:
        """Gives each serial a replica index: the one that it was asked with before, or the lowest free one."""
        taken = taken_indexes | set(self.asked.values())
        free = (index for index in count() if index not in taken)
        self.asked |= {serial: next(free) for serial in serials if serial not in self.asked}
        return {serial: self.asked[serial] for serial in serials}

    def stored(self) -> Serials:
        runs: list[_Run] = []
        for serial, index in sorted(self.asked.items()):
            if runs and runs[-1].is_continued_by(serial, index):
                runs[-1] = runs[-1]._replace(last=serial)
            else:
                runs.append(_Run(serial, serial, index))
        return Serials(
            seen=",".join(_span(first, last) for first, last in self._seen),
            asked=",".join(f"{_span(first, last)}@{index}" for first, last, index in runs),
        )


def _runs(text: str) -> Iterator[_Run]:
    for part in text.split(","):
        match = _RUN.fullmatch(part)
        if not match:
            continue
        run = _Run(first=int(match[1]), last=int(match[2] or match[1]), first_index=int(match[3] or 0))
        if run.first <= run.last:
            yield run


def _merged(runs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], last)
        else:
            merged.append((first, last))
    return merged


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
