"""A submitter's log: the driver's lines, and among them the submitter's own.

The kubelet serves only the file since its last rotation. So the submitter says where the output begins, and now and
then how many lines it has had. `agents/log_tail.py` writes those lines.
"""

import re
from collections.abc import Iterable

from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kinds.rayjob.output.excerpt import Excerpt

OWN_LINE = "[metaray submitter] "
_FIRST = re.compile(re.escape(OWN_LINE) + r"The output of job .* follows$")
_PROGRESS = re.compile(re.escape(OWN_LINE) + r"(\d{1,15}) lines so far$")
_LAST = re.compile(re.escape(OWN_LINE) + r"Job .* ended as [A-Z]+(?:, after (\d{1,15}) lines)?$")
_RAYS_FIRST = re.compile(ray_text.SETTING_UP_NOTE)


def is_own(line: str) -> bool:
    return line.startswith(OWN_LINE)


def is_last(line: str) -> bool:
    """It is on stderr, so it can overtake a few of the driver's lines."""
    return bool(_LAST.match(line))


def lines_so_far(line: str) -> int | None:
    found = _PROGRESS.match(line)
    return int(found[1]) if found else None


def lines_in_all(line: str) -> int | None:
    found = _LAST.match(line)
    return int(found[1]) if found and found[1] else None


def excerpt_of(log: Iterable[str]) -> Excerpt:
    lines: list[str] = []
    start, total, has_ended = None, None, False
    for line in log:
        if not is_own(line):
            lines.append(line)
            continue
        count = lines_so_far(line)
        if _FIRST.match(line):
            start = 0
        elif count is not None:
            start = max(count - len(lines), 0)
        elif is_last(line):
            total, has_ended = lines_in_all(line), True
    if start is None and lines and _RAYS_FIRST.match(lines[0]):
        start = 0
    if start is None and total is not None:
        start = max(total - len(lines), 0)
    is_short = total is not None and start is not None and start + len(lines) < total
    return Excerpt(lines, start, has_ended and not is_short)
