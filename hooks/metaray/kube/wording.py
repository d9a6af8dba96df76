"""Lists in messages."""

from collections.abc import Sequence


def first_few(items: Sequence[object], shown: int = 5, separator: str = ", ") -> str:
    """The first items, and a count of the others."""
    more = [f"and {len(items) - shown} more"] if len(items) > shown else []
    return separator.join([*map(str, items[:shown]), *more])
