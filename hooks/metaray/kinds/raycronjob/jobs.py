"""The RayJobs of a RayCronJob: what they are doing, and which of them go."""

from dataclasses import dataclass
from datetime import UTC, datetime

from metaray.api.base import timestamp
from metaray.api.raycronjob import RayCronJobSpec
from metaray.api.rayjob import RayJobStatus, State
from metaray.kinds.rayjob.cleanup import expiry
from metaray.kube import kinds
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta, Object, time_in
from metaray.protocol.request import Parent
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.sync import Sync

TICK = "ray.io/cronjob-scheduled-timestamp"
BATCH = 50
"""How many old jobs one sync deletes. Each costs a read and a write, and a tick has to wait for those."""
_MINUTE_DIGITS = 8


@dataclass(frozen=True)
class Child:
    job: Object
    status: RayJobStatus
    tick: datetime | None

    @classmethod
    def of(cls, job: Object) -> "Child":
        return cls(job, RayJobStatus.from_stored(job.status), time_in(job.metadata.annotations.get(TICK)))

    @property
    def has_failed(self) -> bool:
        return self.status.job_deployment_status in (State.FAILED, State.VALIDATION_FAILED)

    @property
    def may_run(self) -> bool:
        """Whether it has a driver, or may get one. A job that is being deleted goes once that is stopped."""
        return self.status.is_stopping or not (self.has_failed or self.status.is_finished)

    @property
    def is_active(self) -> bool:
        return self.may_run and not self.job.metadata.is_terminating


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    """Whether a job is named after a tick. A copy of one, made to run it again, is the user's."""
    prefix, _, minute = child.name.rpartition("-")
    return prefix == parent.name and minute.isdigit() and len(minute) >= _MINUTE_DIGITS


def drop_old(sync: Sync, draft: Draft, spec: RayCronJobSpec, children: list[Child], recorded: datetime | None) -> None:
    """Those beyond the history's limits, and those that have expired."""
    finished = [child for child in children if not child.may_run and not child.job.metadata.is_terminating]
    finished.sort(key=lambda child: child.tick or datetime.min.replace(tzinfo=UTC), reverse=True)
    complete = [child for child in finished if not child.has_failed]
    failed = [child for child in finished if child.has_failed]
    handled = 0
    for history, limit in ((complete, spec.successful_jobs_history_limit), (failed, spec.failed_jobs_history_limit)):
        for rank, child in enumerate(history):
            if handled >= BATCH:
                draft.requeue_after(AT_ONCE)
                return
            if limit is not None and rank >= limit:
                handled += 1
                drop(draft, child, recorded, f"the history keeps {limit} such jobs")
                continue
            expires = expiry.recorded_expiry(sync, child.job, child.status)
            draft.requeue_at(expires)
            if expires and expires <= sync.now:
                handled += 1
                _drop_if_expired_live(sync, draft, child, recorded)


def drop(draft: Draft, child: Child, recorded: datetime | None, reason: str) -> bool:
    """Says whether it has. A job is the only proof that its tick ran, until the stored status covers that tick."""
    is_covered = not child.tick or bool(recorded and child.tick <= recorded)
    if is_covered:
        draft.drop(kinds.RAY_JOB, child.job.metadata, reason)
    else:
        draft.requeue_after(AT_ONCE)
    return is_covered


def _drop_if_expired_live(sync: Sync, draft: Draft, child: Child, recorded: datetime | None) -> None:
    expires = expiry.expires_at(sync, sync.get_object(kinds.RAY_JOB, child.job.name) or child.job)
    if expires and expires <= sync.now:
        drop(draft, child, recorded, f"it expired at {timestamp(expires)}")
