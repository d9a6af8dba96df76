"""A RayJob's conditions and Events."""

from metaray.api.rayjob import RayJobStatus, State
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_STATE_CONDITIONS = (State.COMPLETE, State.FAILED, State.SUSPENDED)
_HAVE_OWN_MESSAGE = (State.COMPLETE, State.FAILED, State.RETRYING, State.VALIDATION_FAILED)


def report(sync: Sync, status: RayJobStatus) -> None:
    state, wait = status.job_deployment_status, status.wait
    if state not in _HAVE_OWN_MESSAGE and not status.job_status:
        status.message = wait.message if wait else ""
    summary = _summary(status)
    status.set_condition("Running", state == State.RUNNING, state or "Held", summary, sync.now)
    for name in _STATE_CONDITIONS:
        if state == name:
            status.set_condition(name.value, True, status.reason or name.value, summary, sync.now)
        else:
            status.clear_condition(name.value)


def log_changes(draft: Draft, before: RayJobStatus, status: RayJobStatus) -> None:
    state, in_ray = status.job_deployment_status, status.job_status
    if (state, in_ray) != (before.job_deployment_status, before.job_status):
        details = [f"{in_ray} in Ray"] if in_ray else []
        if status.reason:
            details.append(status.reason)
        described = f"{state} ({', '.join(details)})" if details else state
        draft.note(f"The job is {described}. {_summary(status)}".strip())


def add_events(draft: Draft, before: RayJobStatus, status: RayJobStatus) -> None:
    """One sync can take a job through several of these."""
    state, summary = status.job_deployment_status, _summary(status)
    if status.job_status and not before.job_status and status.ray_job_info.start_time:
        draft.event("Submitted", f"Ray has job {status.job_id}")
    if state == before.job_deployment_status:
        return
    if state == State.COMPLETE:
        draft.event("Completed", f"The job has ended as {status.job_status}. {summary}".strip())
    elif state in (State.FAILED, State.RETRYING):
        outlook = "and the job with it" if state == State.FAILED else "and another follows"
        last = status.last_failure
        why = f"{last.cause}: {last.message}" if last else summary
        draft.event(status.reason or state, f"Attempt {status.attempt} has failed, {outlook}. {why}", is_warning=True)
    elif state == State.SUSPENDED:
        draft.event("Suspended", "The job is suspended")


def _summary(status: RayJobStatus) -> str:
    return status.wait.message if status.wait else status.message.partition("\n")[0]
