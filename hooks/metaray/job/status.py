"""A RayJob's conditions, and its status as it is stored."""

from metaray.api.causes import Wait
from metaray.api.rayjob import RayJobStatus, State
from metaray.decision import sync_errors
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube.json import Json

_STATE_CONDITIONS = (State.COMPLETE, State.FAILED, State.SUSPENDED)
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
    status.observed_generation = sync.meta.generation
    return {"succeeded": 0, "failed": 0, **status.as_json()}


def _note_news(sync: Sync, draft: Draft, status: RayJobStatus, summary: str) -> None:
    before = sync.parent.status
    state, in_ray = status.job_deployment_status, status.job_status
    if (state, in_ray) != (before.get("jobDeploymentStatus", ""), before.get("jobStatus", "")):
        details = ", ".join(filter(None, [in_ray and f"{in_ray} in Ray", status.reason]))
        draft.note(f"The job is {state}{f' ({details})' if details else ''}. {summary}".strip())
