"""`activeDeadlineSeconds` and `preRunningDeadlineSeconds`."""

from datetime import datetime, timedelta

from metaray.api.base import timestamp
from metaray.api.rayjob import Reason, State
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.rayjob import RayJob


def enforce(rayjob: RayJob) -> None:
    """Fails an attempt that has missed a deadline."""
    spec, is_starting = rayjob.spec, rayjob.state != State.RUNNING
    if is_starting:
        _note_outages(rayjob)
    active = _deadline(rayjob, spec.active_deadline_seconds)
    pre_running = _deadline(rayjob, spec.pre_running_deadline_seconds) if is_starting else None
    rayjob.draft.requeue_at(active)
    rayjob.draft.requeue_at(pre_running)
    if active and rayjob.sync.now >= active and not _has_ended_by(rayjob, active):
        message = f"The job did not finish by {timestamp(active)}, as activeDeadlineSeconds demands"
        rayjob.fail(Failure(Reason.DEADLINE_EXCEEDED, message, diagnosis.of_deadline(rayjob, message)))
    elif pre_running and rayjob.sync.now >= pre_running:
        cause = f"The job was not running by {timestamp(pre_running)}, as preRunningDeadlineSeconds demands"
        message = f"{cause}. {rayjob.status.message}".strip()
        rayjob.fail(Failure(Reason.PRE_RUNNING_DEADLINE_EXCEEDED, message, diagnosis.of_deadline(rayjob, cause)))


def _note_outages(rayjob: RayJob) -> None:
    """A driver runs on without the operator. But an attempt that is starting cannot, so it gets that time back."""
    limits = [rayjob.spec.active_deadline_seconds, rayjob.spec.pre_running_deadline_seconds]
    if limit := min(filter(None, limits), default=0):
        timer = rayjob.draft.run_timer(f"Starting/{rayjob.status.attempt}", limit)
        record = records.ensure_current(rayjob.status)
        record.away_seconds = max(record.away_seconds, timer.stored.away_seconds)


def _deadline(rayjob: RayJob, seconds: int | None) -> datetime | None:
    start = rayjob.status.start_time
    if not start or seconds is None:
        return None
    return start + timedelta(seconds=seconds + records.ensure_current(rayjob.status).away_seconds)


def _has_ended_by(rayjob: RayJob, deadline: datetime) -> bool:
    ended = rayjob.status.ray_job_info.end_time
    return bool(rayjob.has_ended_in_ray and ended and ended <= deadline)
