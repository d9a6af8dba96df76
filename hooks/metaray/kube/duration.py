"""Durations as Go writes them, such as 1h30m."""

import re
from datetime import timedelta

import durationpy

_ONLY_OF_DURATIONPY = re.compile(r"[dwy]|mm|[^\x00-\x7fµμ]")
"""It also takes days, weeks, months, years and the digits of other scripts. Go, and so KubeRay, refuses those."""
_LONGEST = timedelta(microseconds=2**63 // 1000)


def parse(text: str) -> timedelta | None:
    """The duration, if the text is a positive one."""
    if _ONLY_OF_DURATIONPY.search(text):
        return None
    try:
        span = durationpy.from_str(text)
    except ValueError:
        return None
    return span if timedelta(0) < span < _LONGEST else None


def parse_or_seconds(text: str) -> timedelta | None:
    """The same, where a whole number with no unit counts as seconds."""
    return parse(f"{text}s" if text.isdigit() else text)
