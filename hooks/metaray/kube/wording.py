"""Parts of messages."""

from collections.abc import Sequence


def first_few(items: Sequence[object], shown: int = 5, separator: str = ", ") -> str:
    """The first items, and a count of the others."""
    words = [str(item) for item in items[:shown]]
    if len(items) > shown:
        words.append(f"and {len(items) - shown} more")
    return separator.join(words)


def with_detail(text: str, detail: str) -> str:
    """A text, and after a colon another program's words, if it has any."""
    detail = detail.rstrip(": ")
    return f"{text}: {detail}" if detail else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
