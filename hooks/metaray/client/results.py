"""How a job has ended."""

from dataclasses import dataclass, field
from pathlib import Path

from metaray.api.attempts import Attempt, FailureCause
from metaray.api.rayjob import RayJobStatus, State

DELETED, DOWNLOAD_FAILED = "Deleted", "DownloadFailed"


@dataclass(frozen=True)
class JobResult:
    succeeded: bool
    exit_code: int | None
    """The driver's, if it ended by itself. For a signal, that is 128 and the signal's number."""
    cause: str
    """Empty after a success. Otherwise the last attempt's, such as `AppError`, or `ValidationFailed` or `Deleted`."""
    message: str
    """That cause as a sentence."""
    attempts: list[Attempt]
    """The latest ten, oldest first."""
    downloaded: list[Path] = field(default_factory=list)
    """The paths of `download` that have arrived."""
    download_problems: list[str] = field(default_factory=list)
    """Why others have not. With any, a job whose driver succeeded has the cause `DownloadFailed`."""


def has_ended(status: RayJobStatus) -> bool:
    return status.is_finished or status.job_deployment_status == State.VALIDATION_FAILED


def of_status(status: RayJobStatus) -> JobResult:
    """From the last status of a job that has ended, or was deleted."""
    attempts, last = status.attempts, status.attempts[-1] if status.attempts else None
    if not has_ended(status):
        return JobResult(False, None, DELETED, "The job was deleted before it ended", attempts)
    if status.job_deployment_status == State.COMPLETE and status.job_status == "SUCCEEDED":
        return JobResult(True, 0, "", "", attempts)
    if last and last.cause:
        return JobResult(False, last.exit_code, last.cause, last.message, attempts)
    cause = FailureCause.STOPPED if status.job_status == "STOPPED" else FailureCause.UNKNOWN
    return JobResult(False, None, status.reason or cause.value, status.message, attempts)
