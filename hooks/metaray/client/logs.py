"""The lines of an output, for the caller's thread."""

from collections.abc import Generator
from typing import Self

from metaray.client.relay import Reader, lines_of
from metaray.client.session import Session
from metaray.run.errors import BadOption


class Logs:
    """An iterator of lines, each with its end. Reading stops when it is closed, or when nothing refers to it."""

    def __init__(self, session: Session, read: Reader[bool]) -> None:
        self.notes: list[str] = []
        """What has happened beside the output so far, such as a retry or a gap."""
        self.has_missed_lines = False
        """Once all lines are taken: whether some could not be read."""
        self._progress = session.progress
        self._lines: Generator[str, None, bool] = lines_of(session, read, self.notes)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        try:
            return next(self._lines)
        except StopIteration as end:
            if end.value:
                self.has_missed_lines = True
                self._progress.missed_lines(self.notes)
            raise

    def close(self) -> None:
        self._lines.close()


def check_tail(tail: int | None) -> None:
    if tail is not None and tail < 0:
        raise BadOption("--tail", "cannot be negative")
