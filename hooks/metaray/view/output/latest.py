"""The end of a job's output, for a page."""

from dataclasses import dataclass

from metaray.api.rayjob import RayJobStatus
from metaray.clients.kubernetes import Kubernetes
from metaray.protocol.objects import Object
from metaray.view import text
from metaray.view.output.driver_log import DriverLog


@dataclass(frozen=True)
class Output:
    attempt: int
    lines: list[str]
    is_cut: bool
    """Whether there are earlier lines."""
    notes: list[str]
    """On lines that are missing."""

    @property
    def text(self) -> str:
        return "".join(self.lines)


class _Collected:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.notes: list[str] = []

    def output(self, line: bytes) -> None:
        self.lines.append(text.plain(line.decode(errors="replace")).replace("\r\n", "\n"))

    def note(self, text: str) -> None:
        self.notes.append(text)


async def read(reader: Kubernetes, job: Object, most_lines: int) -> Output:
    """That of the present attempt. Until a retry has printed something, that of the attempt before."""
    status = RayJobStatus.from_stored(job.status)
    is_a_retry = status.attempt > 1 and not status.is_finished
    if is_a_retry and not status.job_status:
        return await _of_attempt(reader, job, status.attempt - 1, most_lines)
    present = await _of_attempt(reader, job, status.attempt, most_lines)
    if is_a_retry and not present.lines:
        return await _of_attempt(reader, job, status.attempt - 1, most_lines)
    return present


async def _of_attempt(reader: Kubernetes, job: Object, number: int, most_lines: int) -> Output:
    collected = _Collected()
    log = DriverLog(reader, job, number, collected, tail=most_lines + 1)
    await log.read(job)
    if log.obstacles and not log.has_a_source:
        raise log.obstacles[0]
    log.report_the_end()
    if log.may_have_output and not log.has_a_source:
        collected.note(f"The output is missing. {log.why_there_is_none()}")
    return Output(number, collected.lines[-most_lines:], len(collected.lines) > most_lines, collected.notes)
