"""How far an attempt's output has been printed. It prints each line once, and says where some are missing."""

from collections import deque
from typing import Protocol

from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.view.output.ray_notes import NoteFilter

_COMPARED_LINES = 20


class Sink(Protocol):
    def output(self, line: bytes) -> None:
        """A line of the driver's."""

    def note(self, text: str) -> None:
        """Something that has happened."""


class Printed:
    def __init__(self, sink: Sink, entrypoint: str, tail: int | None) -> None:
        self._sink, self._notes = sink, NoteFilter(entrypoint)
        self._held: deque[bytes] | None = None if tail is None else deque(maxlen=tail)
        self._latest: deque[str] = deque(maxlen=_COMPARED_LINES)
        self.count = 0
        """How many lines lie behind, printed or missing."""
        self.is_count_exact = True
        """False after a gap whose length is not known."""
        self.total: int | None = None
        """How many there are, once the driver has ended."""
        self.has_output = self.has_a_gap = False

    @property
    def is_at_the_end(self) -> bool:
        return self.total is not None and self.count >= self.total

    def add_line(self, index: int, line: str) -> None:
        if index < self.count:
            return
        self.count = index + 1
        self._latest.append(line)
        if text := self._notes.drivers_part(index, line):
            self.has_output = True
            if self._held is None:
                self._sink.output(text.encode(errors="replace"))
            else:
                self._held.append(text.encode(errors="replace"))

    def add(self, excerpt: Excerpt, start: int) -> None:
        for index, line in enumerate(excerpt.lines, start):
            self.add_line(index, line)
        if excerpt.reaches_the_end:
            self.total = self.count

    def start_of(self, excerpt: Excerpt) -> int | None:
        """Where an excerpt belongs: by its own numbers, by the end, or by the lines that were printed last."""
        if self.is_count_exact and excerpt.start is not None:
            return excerpt.start
        if self.is_count_exact and excerpt.reaches_the_end and self.total is not None:
            return max(self.total - len(excerpt.lines), 0)
        ends = self.overlaps(excerpt)
        return self.count - ends[0] if len(ends) == 1 else None

    def learn_total(self, excerpt: Excerpt) -> None:
        if self.is_count_exact and excerpt.reaches_the_end and excerpt.start is not None:
            self.total = excerpt.start + len(excerpt.lines)

    def skip_to(self, start: int | None) -> int:
        """Goes on at a later line, whose number may be unknown. Returns the number that it gets."""
        self._latest.clear()
        if start is None:
            self.is_count_exact, self.total = False, None
        else:
            self.count = start
        return self.count

    def correct_count(self, count: int, why: str) -> None:
        """For when the submitter says how many lines it has had."""
        if count > self.count and self.is_count_exact:
            self.has_a_gap = True
            self._sink.note(f"{count - self.count:,} lines are missing a little before here. {why}")
        self.count, self.is_count_exact = max(self.count, count), True

    def report_gap(self, length: int | None, why: str) -> None:
        self.has_a_gap = True
        place = "here" if self.has_output else "at the start"
        amount = "Some lines may be" if length is None else f"{length:,} lines are"
        self._sink.note(f"{amount} missing {place}. {why}")

    def release(self) -> None:
        """Prints the last lines that were asked for. All later ones are printed as they come."""
        for line in self._held or ():
            self._sink.output(line)
        self._held = None

    def overlaps(self, excerpt: Excerpt) -> list[int]:
        """Each count of the excerpt's lines after which it ends as the printed lines do, colours aside."""
        known = [ray_text.plain(line) for line in self._latest]
        plain = [ray_text.plain(line) for line in excerpt.lines] if known else []
        ends = (end for end in range(1, len(plain) + 1) if plain[end - 1] == known[-1])
        return [end for end in ends if plain[max(end - len(known), 0) : end] == known[-end:]]
