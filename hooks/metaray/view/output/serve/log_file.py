"""A file that grows, read on from where the last reading ended. Ray sends only a file's last lines, or all of them."""

from collections.abc import Callable
from dataclasses import dataclass

Fetch = Callable[[int | None], bytes]
"""Gives the last so many lines, or all."""

_REMEMBERED, _LEAST_OVERLAP = 200, 50
_SEARCHED_FOR_A_CYCLE = 1000
_WIDER = (1, 10, 100)


@dataclass(frozen=True)
class Reading:
    lines: list[bytes]
    """Those that are new, without their ends."""
    is_cut: bool = False
    """Whether a first reading has left earlier lines out."""
    may_follow_a_gap: bool = False


@dataclass(frozen=True)
class _Window:
    lines: list[bytes]
    is_whole: bool


class LogFile:
    """A reading that fails changes nothing, so the next one has its lines."""

    def __init__(self, first_lines: int | None) -> None:
        """The first reading has at least `first_lines` of the lines so far. With None it has all."""
        self._first_lines = first_lines
        self._latest: list[bytes] | None = None
        self._count: int | None = None
        """How many lines lie behind. It is known once the whole file has been seen."""
        self._ends_in_a_repeat = False
        """Then the latest lines do not mark a place. Only their count does, so the whole file is needed."""
        self.cost = 0
        """How many lines Ray has sent for the last reading."""

    def read(self, fetch: Fetch, *, is_last: bool) -> Reading:
        """A line that has no end yet is left for the next reading, if there will be one."""
        self.cost = 0
        for size in self._sizes():
            window = self._fetch(fetch, size, is_last=is_last)
            start = self._start_in(window)
            ends_in_a_repeat = _ends_in_a_repeat(window.lines)
            if window.is_whole or (start is not None and (is_last or not ends_in_a_repeat)):
                break
        is_first, has_lost_its_place = self._latest is None, start is None
        if start is None:
            start = max(_overlaps(self._latest or [], window.lines), default=0)
        new = window.lines[start:]
        if window.is_whole:
            self._count = len(window.lines)
        elif self._count is not None:
            self._count += len(new)
        self._latest, self._ends_in_a_repeat = window.lines[-_REMEMBERED:], ends_in_a_repeat
        return Reading(new, is_cut=is_first and not window.is_whole, may_follow_a_gap=has_lost_its_place)

    def _sizes(self) -> list[int | None]:
        if self._ends_in_a_repeat:
            return [None]
        if self._latest is not None:
            return [*(_REMEMBERED * factor for factor in _WIDER), None]
        return [None] if self._first_lines is None else [self._first_lines + _SEARCHED_FOR_A_CYCLE, None]

    def _fetch(self, fetch: Fetch, size: int | None, *, is_last: bool) -> _Window:
        *lines, unfinished = fetch(size).split(b"\n")
        sent = len(lines) + bool(unfinished)
        self.cost += sent
        return _Window([*lines, unfinished] if unfinished and is_last else lines, size is None or sent < size)

    def _start_in(self, window: _Window) -> int | None:
        """Where the new lines begin, if that is certain."""
        if self._latest is None:
            return 0
        if window.is_whole and self._count is not None:
            before = window.lines[max(self._count - _REMEMBERED, 0) : self._count]
            is_the_same_file = self._count <= len(window.lines) and before[-len(self._latest) :] == self._latest
            return self._count if is_the_same_file else None
        if len(self._latest) < _LEAST_OVERLAP:  # too few to be told from later lines
            return None
        ends = _overlaps(self._latest, window.lines)
        return ends[0] if len(ends) == 1 else None


def _overlaps(known: list[bytes], lines: list[bytes]) -> list[int]:
    """Each count of `lines` after which they end as the known ones do."""
    if not known:
        return []
    ends = (end for end in range(_LEAST_OVERLAP, len(lines) + 1) if lines[end - 1] == known[-1])
    return [end for end in ends if lines[max(end - len(known), 0) : end] == known[-end:]]


def _ends_in_a_repeat(lines: list[bytes]) -> bool:
    return len(_overlaps(lines[-_LEAST_OVERLAP:], lines)) > 1
