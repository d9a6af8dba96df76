"""`status.lastOutcome`: how a cron job's latest job has ended."""

from datetime import datetime

from metaray.api.raycronjob import JobOutcome
from metaray.api.rayjob import RayJobStatus, State

_MESSAGE_CHARACTERS = 1000


def of(name: str, tick: datetime | None, job: RayJobStatus) -> JobOutcome | None:
    if not tick or not (job.is_finished or job.job_deployment_status == State.VALIDATION_FAILED):
        return None
    if job.attempts:
        cause, message = job.attempts[-1].cause, job.attempts[-1].message
    elif job.reason:
        cause, message = job.reason, job.message
    else:
        cause, message = "", ""
    state = job.job_deployment_status
    return JobOutcome(
        job_name=name, state=state, cause=cause, message=message[:_MESSAGE_CHARACTERS], schedule_time=tick
    )


def latest(outcomes: list[JobOutcome | None]) -> JobOutcome | None:
    return max(filter(None, outcomes), key=lambda outcome: outcome.schedule_time, default=None)
