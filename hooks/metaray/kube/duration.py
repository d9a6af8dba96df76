"""Durations as Go writes them, such as 1h30m."""

import re
from datetime import timedelta

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})(ns|us|µs|ms|s|m|h)")
_LONGEST_SECONDS = 2**63 / 1e9


def parse(text: str) -> timedelta | None:
    """The duration, if the text is a positive one."""
    text = text.removeprefix("+")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    return timedelta(seconds=seconds) if not _PART.sub("", text) and 1e-6 <= seconds < _LONGEST_SECONDS else None
