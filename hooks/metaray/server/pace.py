"""How busy this replica is. Decisions poll Ray less eagerly while other work waits."""

from collections import deque

_WINDOW_SECONDS = 2
_EASY_CALLS_PER_SECOND = 20


class Pace:
    def __init__(self) -> None:
        self._calls: deque[float] = deque()

    def count_call(self, now: float) -> float:
        """Returns the load: the recent rate of calls as a multiple of the rate that costs little."""
        self._calls.append(now)
        while self._calls[0] < now - _WINDOW_SECONDS:
            self._calls.popleft()
        return len(self._calls) / _WINDOW_SECONDS / _EASY_CALLS_PER_SECOND
