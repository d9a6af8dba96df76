"""Whether the submitter has ended, and what it left in its termination message."""

from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from metaray.api.base import Time
from metaray.api.rayjob import Mode
from metaray.cluster import helper_jobs
from metaray.job import submitter
from metaray.job.run import Run
from metaray.kube import kinds
from metaray.kube.containers import named
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object

_SIDECAR_RESTARTS = 2
_TIME: TypeAdapter[datetime] = TypeAdapter(Time)


@dataclass(frozen=True)
class End:
    has_failed: bool
    at: datetime
    cause: str
    last_word: Json | None = field(default=None)
    """A sidecar's termination message. A Job's has to be read from its pods."""


def observed_job(run: Run) -> Object | None:
    job = run.sync.children.get(kinds.JOB, submitter.job_name(run))
    return job if job and run.is_of_this_attempt(job.metadata) and not job.metadata.is_terminating else None


def head_pod(run: Run) -> Json | None:
    name = run.cluster.status.head.pod_name if run.cluster else ""
    return run.sync.get(kinds.POD, name) if name else None


def of(run: Run) -> End | None:
    if run.mode == Mode.SIDECAR:
        return _of_sidecar(run)
    job = observed_job(run)
    condition = job.true_condition("Complete", "Failed") if job else None
    if not job or not condition:
        return None
    cause = f"Job {job.name} has failed: {condition.get('reason', '')}: {condition.get('message', '')}".rstrip(": ")
    return End(condition["type"] == "Failed", _time(run, condition.get("lastTransitionTime")), cause)


def has_exited(run: Run) -> bool:
    """Whether our submitter has done its work. Its Job says so only seconds later."""
    job = observed_job(run) if run.mode == Mode.K8S_JOB and not submitter.has_own_command(run) else None
    return bool(job and helper_jobs.last_word(run.sync, job).get("status") == run.status.job_status)


def withdraw(run: Run) -> None:
    """For a job that has ended. A submitter that is still to send it would start it after all."""
    job = observed_job(run)
    if job and not run.status.job_status:
        call_off(run, job)


def call_off(run: Run, job: Object) -> bool:
    """Drops a submitter that can still start a pod, and says whether it was one."""
    if job.true_condition("Complete", "Failed", "FailureTarget"):
        return False
    run.draft.drop(kinds.JOB, job.metadata, "the job is not to be submitted any more")
    return True


def last_word(run: Run, end: End) -> Json:
    if end.last_word is not None or not (job := observed_job(run)):
        return end.last_word or {}
    return helper_jobs.last_word(run.sync, job)


def _of_sidecar(run: Run) -> End | None:
    container = named(dig(head_pod(run), "status", "containerStatuses") or [], submitter.CONTAINER) or {}
    state = dig(container, "state", "terminated")
    if run.sync.settings.gate("SidecarSubmitterRestart") and (not state or state.get("exitCode")):
        has_given_up = container.get("restartCount", 0) >= _SIDECAR_RESTARTS
        state = (state or dig(container, "lastState", "terminated")) if has_given_up else None
    if not state:
        return None
    cause = f"The head's container {submitter.CONTAINER} exited with {state.get('exitCode')}"
    return End(bool(state.get("exitCode")), _time(run, state.get("finishedAt")), cause, helper_jobs.word_in(state))


def _time(run: Run, text: object) -> datetime:
    try:
        return _TIME.validate_python(text)
    except ValidationError:
        return run.sync.now
