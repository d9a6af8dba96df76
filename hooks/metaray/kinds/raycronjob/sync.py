"""The hooks of a RayCronJob."""

from datetime import datetime, timedelta

from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from metaray.api.rayjob import State
from metaray.kinds.raycronjob import edits, job_template, jobs, last_outcome
from metaray.kinds.raycronjob.jobs import Child
from metaray.kinds.raycronjob.validation import VALIDATOR, schedule_of
from metaray.kube import kinds, labels
from metaray.protocol.response import Answer, NotNow, NotOurs
from metaray.reconcile import events, health, lifecycle, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_CAUSES = {
    "ValidationFailed": Cause.INVALID_SPEC,
    "Suspended": Cause.SUSPENDED,
    "WaitingForJob": Cause.EARLIER_JOB_ACTIVE,
}
_TOLD = {"Suspended": "SuspendedRayCronJob", "MissedDeadline": "MissedDeadline", "WaitingForJob": "JobAlreadyActive"}
"""The Event for each reason of the condition `Ready` that has one."""


def decide(sync: Sync) -> Answer:
    if not sync.settings.gate("RayCronJob"):
        raise NotOurs("the feature gate RayCronJob is off")
    before = RayCronJobStatus.from_stored(sync.parent.status)
    status, draft = before.model_copy(), Draft(sync)
    children = [Child.of(job) for _, job in sorted(sync.children.of(kinds.RAY_JOB).items())]
    _report_jobs(sync, children, status)
    validated = VALIDATOR.validate(sync)
    spec, problems = validated.valid_spec, validated.problems
    if spec:
        edits.note(sync, spec, status)
        is_ready, reason, message = _start_due(sync, draft, spec, children, status, before.last_schedule_time)
        jobs.drop_old(sync, draft, spec, children, before.last_schedule_time)
    else:
        is_ready, reason, message = False, "ValidationFailed", f"No job starts. {lifecycle.sentence(problems)}"
    wait = Wait(_CAUSES[reason], message) if reason in _CAUSES else None
    if refusal := sync_errors.track(sync, draft, status):
        is_ready, reason, message, wait = False, refusal.reason, refusal.wait.message, refusal.wait
    status.set_wait(wait if wait and wait.cause.needs_a_person else _stuck_job(children) or wait, sync.now)
    lifecycle.report_validation(sync, status, validated)
    status.set_condition("Ready", is_ready, reason, message, sync.now)
    lifecycle.note_transitions(draft, before, status)
    health.report(sync, draft, status)
    if status.last_outcome and status.last_outcome.state != State.COMPLETE:
        status.cause = status.cause or status.last_outcome.cause
    _tell(draft, before, status, children)
    events.record(sync, draft, status, refusal)
    status.observed_generation = sync.meta.generation
    return draft.answer(status.as_json(), recheck=sync_errors.retry_seconds(sync, status))


def finalize(sync: Sync) -> Answer:
    return lifecycle.release(sync, Draft(sync), sync.parent.status)


def _tell(draft: Draft, before: RayCronJobStatus, after: RayCronJobStatus, children: list[Child]) -> None:
    was_active = {reference.get("name") for reference in before.active}
    for child in (child for child in children if child.job.name in was_active and not child.may_run):
        if child.has_failed:
            draft.event(
                "SawFailedJob",
                f"RayJob {child.job.name} has failed: {child.status.cause or child.status.reason}",
                is_warning=True,
            )
        elif child.status.is_finished:
            draft.event("SawCompletedJob", f"RayJob {child.job.name} is complete")
    old, ready = before.condition("Ready"), after.condition("Ready")
    if ready and ready.reason in _TOLD and not (old and old.message == ready.message):
        draft.event(_TOLD[ready.reason], ready.message, is_warning=ready.reason == "MissedDeadline")


def _stuck_job(children: list[Child]) -> Wait | None:
    for child in children:
        if child.is_active and (wait := child.status.wait) and wait.cause.needs_a_person:
            return Wait(wait.cause, f"RayJob {child.job.name} cannot go on").because(wait)
    return None


def _report_jobs(sync: Sync, children: list[Child], status: RayCronJobStatus) -> None:
    """A tick counts as done only once its job is seen, so one whose creation is refused is tried again."""
    ticks = [status.last_schedule_time, *(child.tick for child in children if child.tick and child.tick <= sync.now)]
    ends = [status.last_successful_time, *(child.status.end_time for child in children if child.status.succeeded)]
    status.last_schedule_time = max(filter(None, ticks), default=None)
    status.last_successful_time = max(filter(None, ends), default=None)
    outcomes = [last_outcome.of(child.job.name, child.tick, child.status) for child in children]
    status.last_outcome, status.next_schedule_time = last_outcome.latest([*outcomes, status.last_outcome]), None
    kind = {"apiVersion": kinds.RAY_JOB.api_version, "kind": kinds.RAY_JOB.name, "namespace": sync.meta.namespace}
    status.active = [{**kind, "name": c.job.name, "uid": c.job.metadata.uid} for c in children if c.is_active]


def _start_due(
    sync: Sync,
    draft: Draft,
    spec: RayCronJobSpec,
    children: list[Child],
    status: RayCronJobStatus,
    recorded: datetime | None,
) -> tuple[bool, str, str]:
    """Asks for the job of the latest tick that is due. Returns the condition `Ready`."""
    schedule = schedule_of(spec, sync.settings)
    last = status.last_schedule_time or sync.meta.creation_timestamp or sync.stamp
    last = max(last, status.schedule_change_time or last)
    if spec.suspend:
        return False, "Suspended", "The schedule is suspended"
    tick = schedule.latest(last, sync.now) if last < sync.now else None
    upcoming = status.next_schedule_time = schedule.next(tick or last)
    draft.requeue_at(upcoming)
    outlook = f"The next job starts at {timestamp(upcoming)}" if upcoming else "The schedule has no further tick"
    if not tick:
        return bool(upcoming), "Scheduled", outlook
    if spec.starting_deadline_seconds is not None:
        deadline = tick + timedelta(seconds=spec.starting_deadline_seconds + 1)
        if sync.now >= deadline:
            return True, "MissedDeadline", f"The tick of {timestamp(tick)} missed startingDeadlineSeconds. {outlook}"
        draft.requeue_at(deadline)
    name = f"{sync.meta.name}-{int(tick.timestamp()) // 60}"
    if spec.concurrency_policy in ("Forbid", "Replace"):
        _confirm_no_job_is_hidden(sync)
    if existing := sync.children.get(kinds.RAY_JOB, name) or sync.get_object(kinds.RAY_JOB, name):
        status.last_schedule_time = tick
        return True, "Scheduled", f"RayJob {existing.name} exists already. {outlook}"
    running = [child.job.name for child in children if child.may_run]
    if running and spec.concurrency_policy == "Forbid":
        return True, "WaitingForJob", f"Waiting for RayJob {running[0]} to finish, as concurrencyPolicy demands"
    replaced = [child for child in children if child.is_active and spec.concurrency_policy == "Replace"]
    dropped = [jobs.drop(draft, child, recorded, "concurrencyPolicy is Replace") for child in replaced]
    if all(dropped):
        job = job_template.manifest(sync, spec, name, {jobs.TICK: timestamp(tick)})
        draft.want(job, f"the tick of {timestamp(tick)} is due")
    return True, "Scheduled", outlook


def _confirm_no_job_is_hidden(sync: Sync) -> None:
    """The request may still have old jobs that are gone. That must not hold up a tick while many are deleted."""
    for job in sync.list_metadata(kinds.RAY_JOB, {labels.CONTROLLER_UID: sync.meta.uid}):
        is_ours = sync.claims(job) and sync.could_have_made(kinds.RAY_JOB, job)
        if is_ours and not sync.children.has(kinds.RAY_JOB, job.name):
            raise NotNow("the request's rayjobs are stale")
