"""Reads a job's output, so far or to its end."""

from collections.abc import Callable
from typing import NamedTuple

from metaray.api.rayjob import RayJobStatus
from metaray.clients.kubernetes import Kubernetes
from metaray.errors import MetarayError
from metaray.protocol.objects import Object
from metaray.run.errors import BadOption
from metaray.view.follower import Follower, Screen
from metaray.view.output.driver_log import DriverLog


class Part(NamedTuple):
    attempt: int | None
    tail: int | None
    is_from_the_start: bool


def check_attempt(status: RayJobStatus, number: int) -> None:
    recorded = sorted({*(attempt.number for attempt in status.attempts), status.attempt} - {0})
    if number not in recorded:
        known = f"Its status has the attempts {', '.join(map(str, recorded))}" if recorded else "It has not begun"
        raise BadOption("--attempt", f"the job has no attempt {number}. {known}")


def has_more(status: RayJobStatus, attempt: int | None) -> bool:
    has_no_more = status.is_finished and not status.is_stopping
    return not has_no_more and attempt in (None, status.attempt)


async def follow(reader: Kubernetes, job: Object, screen: Screen, part: Part, keep: Callable[..., None]) -> bool:
    """Returns whether lines are missing. `keep` gets the job as it was last seen, and whether it was deleted."""
    follower = Follower(reader, job, screen, tail=part.tail)
    status = await follower.to_the_end(part.attempt, is_from_the_start=part.is_from_the_start)
    keep(follower.last_seen, is_deleted=status is None)
    return follower.has_missed_lines


async def read(reader: Kubernetes, job: Object, screen: Screen, attempt: int | None, tail: int | None) -> bool:
    """Returns whether lines are missing."""
    status = RayJobStatus.from_stored(job.status)
    number = attempt or status.attempt
    log = DriverLog(reader, job, number, screen, tail=tail)
    await log.read(job)
    if log.has_missed_lines and not log.has_a_source:
        raise MetarayError(f"the output of attempt {number} is missing. {log.why_there_is_none()}")
    log.report_the_end()
    if not log.printed.has_output and not log.has_missed_lines:
        screen.note(_why_nothing_is_printed(status, number))
    return log.has_missed_lines


def _why_nothing_is_printed(status: RayJobStatus, number: int) -> str:
    record = next((attempt for attempt in status.attempts if attempt.number == number), None)
    why = status.wait.message if status.wait else status.message
    if record and record.end_time:
        why = record.message
    sentences = ["The driver has printed nothing" + (f" in attempt {number}" if number > 1 else ""), why]
    if number > 1:
        sentences.append(f"For the one before, add --attempt {number - 1}")
    return ". ".join(sentence.rstrip(". ") for sentence in sentences if sentence)
