"""A RayJob's conditions, and its status as it is stored."""

from metaray.api.causes import Wait
from metaray.api.rayjob import RayJobStatus, State
from metaray.kube.json import Json
from metaray.reconcile import events, health, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_STATE_CONDITIONS = (State.COMPLETE, State.FAILED, State.SUSPENDED)
_AT_REST = (State.COMPLETE, State.SUSPENDED)
_HAVE_OWN_MESSAGE = (State.COMPLETE, State.FAILED, State.RETRYING, State.VALIDATION_FAILED)


def report(sync: Sync, draft: Draft, status: RayJobStatus, wait: Wait | None) -> Json:
    if refusal := sync_errors.report(sync, draft, status):
        wait = refusal.wait
    status.set_wait(wait, sync.now)
    waiting = wait.message if wait else ""
    state = status.job_deployment_status
    if state not in _HAVE_OWN_MESSAGE and not status.job_status:
        status.message = waiting
    summary = waiting or status.message.partition("\n")[0]
    is_running = state == State.RUNNING
    status.set_condition("Running", is_running, state or "Held", summary, sync.now)
    for name in _STATE_CONDITIONS:
        if state == name:
            status.set_condition(name.value, True, status.reason or name.value, summary, sync.now)
        else:
            status.clear_condition(name.value)
    _note_news(sync, draft, status, summary)
    running = status.condition("Running") if state not in _AT_REST else None
    health.report(sync, draft, status, failure=status.condition(State.FAILED), work=running)
    if status.is_finished and status.attempts:
        status.cause = status.attempts[-1].cause
    _tell(sync, draft, status, summary)
    events.record(sync, draft, status, refusal)
    status.observed_generation = sync.meta.generation
    return {"succeeded": 0, "failed": 0, **status.as_json()}


def _note_news(sync: Sync, draft: Draft, status: RayJobStatus, summary: str) -> None:
    before = sync.parent.status
    state, in_ray = status.job_deployment_status, status.job_status
    if (state, in_ray) != (before.get("jobDeploymentStatus", ""), before.get("jobStatus", "")):
        details = ", ".join(filter(None, [in_ray and f"{in_ray} in Ray", status.reason]))
        draft.note(f"The job is {state}{f' ({details})' if details else ''}. {summary}".strip())


def _tell(sync: Sync, draft: Draft, status: RayJobStatus, summary: str) -> None:
    """One sync can take a job through several of these."""
    before, state = sync.parent.status, status.job_deployment_status
    if status.job_status and not before.get("jobStatus") and status.ray_job_info.start_time:
        draft.event("Submitted", f"Ray has job {status.job_id}")
    if state == before.get("jobDeploymentStatus"):
        return
    if state == State.COMPLETE:
        draft.event("Completed", f"The job has ended as {status.job_status}. {summary}".strip())
    elif state in (State.FAILED, State.RETRYING):
        outlook = "and the job with it" if state == State.FAILED else "and another follows"
        why = f"{last.cause}: {last.message}" if (last := status.last_failure) else summary
        draft.event(status.reason or state, f"Attempt {status.attempt} has failed, {outlook}. {why}", is_warning=True)
    elif state == State.SUSPENDED:
        draft.event("Suspended", "The job is suspended")
