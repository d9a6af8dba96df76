"""Lines of a driver's output, with their place in the whole."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

_LINE_END = re.compile(r"\r\n|\r|\n")
"""Ray turns each of these into a newline before the submitter gets it."""


@dataclass(frozen=True)
class Excerpt:
    lines: list[str]
    """Without their line ends. Ray's notes on the job are among them."""
    start: int | None
    """How many lines come before these, if that is known."""
    reaches_the_end: bool
    """Whether the driver has ended, and has printed nothing after these."""

    def last(self, count: int) -> "Excerpt":
        skipped = max(len(self.lines) - count, 0)
        start = None if self.start is None else self.start + skipped
        return Excerpt(self.lines[skipped:], start, self.reaches_the_end)

    def edited(self, change: Callable[[str], str]) -> "Excerpt":
        """With a change that works on any piece of text. Each line keeps its number."""
        text = "\n".join(self.lines)
        changed = change(text)
        if changed == text:
            return self
        lines = changed.split("\n")
        return replace(self, lines=lines if len(lines) == len(self.lines) else [change(line) for line in self.lines])


def split(text: str, *, is_complete: bool = True) -> list[str]:
    """A last line that has no end counts only in a text that will not grow."""
    *lines, rest = _LINE_END.split(text)
    return [*lines, rest] if rest and is_complete else lines
