"""What a RayCronJob's status and its Events say of its jobs."""

from metaray.api.causes import Wait
from metaray.api.raycronjob import RayCronJobStatus
from metaray.kinds.raycronjob import last_outcome
from metaray.kinds.raycronjob.jobs import Child
from metaray.kube import kinds
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_EVENTS = {"Suspended": "SuspendedRayCronJob", "MissedDeadline": "MissedDeadline", "WaitingForJob": "JobAlreadyActive"}
"""The Event for each reason of the condition `Ready` that has one."""


def wait_of_a_stuck_job(children: list[Child]) -> Wait | None:
    for child in children:
        wait = child.status.wait
        if child.is_active and wait and wait.cause.needs_a_person:
            return Wait(wait.cause, f"RayJob {child.job.name} cannot go on").because(wait)
    return None


def report_jobs(sync: Sync, children: list[Child], status: RayCronJobStatus) -> None:
    """A tick counts as done only once its job is seen, so one whose creation is refused is tried again."""
    ticks = [status.last_schedule_time, *(child.tick for child in children if child.tick and child.tick <= sync.now)]
    ends = [status.last_successful_time, *(child.status.end_time for child in children if child.status.succeeded)]
    status.last_schedule_time = max(filter(None, ticks), default=None)
    status.last_successful_time = max(filter(None, ends), default=None)
    outcomes = [last_outcome.of(child.job.name, child.tick, child.status) for child in children]
    status.last_outcome = last_outcome.latest([*outcomes, status.last_outcome])
    status.next_schedule_time = None
    kind = {"apiVersion": kinds.RAY_JOB.api_version, "kind": kinds.RAY_JOB.name, "namespace": sync.meta.namespace}
    status.active = [{**kind, "name": c.job.name, "uid": c.job.metadata.uid} for c in children if c.is_active]


def add_events(draft: Draft, before: RayCronJobStatus, after: RayCronJobStatus, children: list[Child]) -> None:
    was_active = {reference.get("name") for reference in before.active}
    for child in children:
        if child.job.name not in was_active or child.may_run:
            continue
        if child.has_failed:
            message = f"RayJob {child.job.name} has failed: {child.status.cause or child.status.reason}"
            draft.event("SawFailedJob", message, is_warning=True)
        elif child.status.is_finished:
            draft.event("SawCompletedJob", f"RayJob {child.job.name} is complete")
    old, ready = before.condition("Ready"), after.condition("Ready")
    if ready and ready.reason in _EVENTS and not (old and old.message == ready.message):
        draft.event(_EVENTS[ready.reason], ready.message, is_warning=ready.reason == "MissedDeadline")
