"""Which tick of a RayCronJob gets a job."""

from datetime import datetime, timedelta
from typing import NamedTuple

from metaray.api.base import timestamp
from metaray.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from metaray.kinds.raycronjob import job_template, jobs
from metaray.kinds.raycronjob.jobs import Child
from metaray.kinds.raycronjob.validation import schedule_of
from metaray.kube import kinds, labels
from metaray.protocol.response import NotNow
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


class Readiness(NamedTuple):
    """The condition `Ready`."""

    is_ready: bool
    reason: str
    message: str


def start_due(
    sync: Sync,
    draft: Draft,
    spec: RayCronJobSpec,
    children: list[Child],
    status: RayCronJobStatus,
    recorded: datetime | None,
) -> Readiness:
    """Asks for the job of the latest tick that is due."""
    schedule = schedule_of(spec, sync.settings)
    last = status.last_schedule_time or sync.meta.creation_timestamp or sync.stamp
    last = max(last, status.schedule_change_time or last)
    if spec.suspend:
        return Readiness(False, "Suspended", "The schedule is suspended")
    tick = schedule.latest(last, sync.now) if last < sync.now else None
    upcoming = schedule.next(tick or last)
    status.next_schedule_time = upcoming
    draft.requeue_at(upcoming)
    outlook = f"The next job starts at {timestamp(upcoming)}" if upcoming else "The schedule has no further tick"
    if not tick:
        return Readiness(bool(upcoming), "Scheduled", outlook)
    if spec.starting_deadline_seconds is not None:
        deadline = tick + timedelta(seconds=spec.starting_deadline_seconds + 1)
        if sync.now >= deadline:
            return Readiness(
                True, "MissedDeadline", f"The tick of {timestamp(tick)} missed startingDeadlineSeconds. {outlook}"
            )
        draft.requeue_at(deadline)
    name = f"{sync.meta.name}-{int(tick.timestamp()) // 60}"
    if spec.concurrency_policy in ("Forbid", "Replace"):
        _confirm_no_job_is_hidden(sync)
    if existing := sync.children.get(kinds.RAY_JOB, name) or sync.get_object(kinds.RAY_JOB, name):
        status.last_schedule_time = tick
        return Readiness(True, "Scheduled", f"RayJob {existing.name} exists already. {outlook}")
    running = [child.job.name for child in children if child.may_run]
    if running and spec.concurrency_policy == "Forbid":
        return Readiness(
            True, "WaitingForJob", f"Waiting for RayJob {running[0]} to finish, as concurrencyPolicy demands"
        )
    has_room = True
    if spec.concurrency_policy == "Replace":
        has_room = _drop_active(draft, children, recorded)
    if has_room:
        job = job_template.manifest(sync, spec, name, {jobs.TICK: timestamp(tick)})
        draft.want(job, f"the tick of {timestamp(tick)} is due")
    return Readiness(True, "Scheduled", outlook)


def _drop_active(draft: Draft, children: list[Child], recorded: datetime | None) -> bool:
    """Says whether it has dropped them all."""
    active = [child for child in children if child.is_active]
    dropped = [jobs.drop(draft, child, recorded, "concurrencyPolicy is Replace") for child in active]
    return all(dropped)


def _confirm_no_job_is_hidden(sync: Sync) -> None:
    """The request may still have old jobs that are gone. That must not hold up a tick while many are deleted."""
    for job in sync.list_metadata(kinds.RAY_JOB, {labels.CONTROLLER_UID: sync.meta.uid}):
        is_ours = sync.claims(job) and sync.could_have_made(kinds.RAY_JOB, job)
        if is_ours and not sync.children.has(kinds.RAY_JOB, job.name):
            raise NotNow("the request's rayjobs are stale")
