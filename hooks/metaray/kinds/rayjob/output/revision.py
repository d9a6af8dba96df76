"""An attempt's output in a ControllerRevision, which goes with its RayJob.

That kind holds any data, quotas rarely count it, and the role `view` may read it as it may a pod's log.
"""

import base64
import gzip
import zlib

from metaray.kinds.rayjob.output.excerpt import Excerpt
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig

_BEST_RATIO = 40
"""No more text is tried than this many times the room. It bounds the time that compressing takes."""


def manifest(name: str, job_name: str, attempt: int, output: Excerpt, most_bytes: int) -> Json:
    """With as many of the last lines as fit, once compressed."""
    output = output.last(_lines_within(output.lines, most_bytes * _BEST_RATIO))
    packed = _compressed(output)
    while len(packed) > most_bytes:
        size = sum(len(line) + 1 for line in output.lines)
        output = output.last(_lines_within(output.lines, int(size * 0.9 * most_bytes / len(packed))))
        packed = _compressed(output)
    data: Json = {"gzip": base64.b64encode(packed).decode(), "reachesTheEnd": output.reaches_the_end}
    if output.start is not None:
        data["linesBefore"] = output.start
    own_labels = labels.origin(kinds.RAY_JOB.name, job_name) | {labels.ATTEMPT: str(attempt)}
    return kinds.CONTROLLER_REVISION.new(name, own_labels, revision=attempt, data=data)


def output_in(revision: Json) -> Excerpt | None:
    """None if somebody has put something else there."""
    try:
        text = gzip.decompress(base64.b64decode(dig(revision, "data", "gzip"))).decode()
    except (TypeError, ValueError, OSError, EOFError, zlib.error):
        return None
    start = dig(revision, "data", "linesBefore")
    lines = text.split("\n")[:-1]
    return Excerpt(lines, start if isinstance(start, int) else None, dig(revision, "data", "reachesTheEnd") is True)


def _compressed(output: Excerpt) -> bytes:
    text = "".join(f"{line}\n" for line in output.lines)
    return gzip.compress(text.encode(errors="replace"), compresslevel=6, mtime=0)


def _lines_within(lines: list[str], characters: int) -> int:
    """How many of the last lines have no more than so many characters."""
    for count, line in enumerate(reversed(lines)):
        characters -= len(line) + 1
        if characters < 0:
            return count
    return len(lines)
