"""What is read from Ray less often than a job is polled."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Period:
    """One of the polls in each period reads it, so that no time of the last read has to be stored."""

    seconds: float
    poll_seconds: float

    def is_due(self, age: float) -> bool:
        """The first period begins at the age 0."""
        return age >= 0 and (self._has_one_poll or age % self.seconds < self.poll_seconds * 1.1)

    @property
    def longest_gap_seconds(self) -> float:
        """Between two reads, unless the operator is away."""
        return self.poll_seconds if self._has_one_poll else self.seconds + self.poll_seconds

    @property
    def _has_one_poll(self) -> bool:
        return self.poll_seconds > self.seconds / 2
