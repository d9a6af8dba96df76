"""Whether the submitter has ended, and what it left in its termination message."""

from dataclasses import dataclass, field
from datetime import datetime

from metaray.api.rayjob import Mode
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import manifest
from metaray.kube import kinds
from metaray.kube.containers import named
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, time_in
from metaray.reconcile import backoff

_SIDECAR_RESTARTS = 2
_FOLLOW_AGAIN_SECONDS = 10


@dataclass(frozen=True)
class SubmitterEnd:
    has_failed: bool
    at: datetime
    cause: str
    termination_message: Json | None = field(default=None)
    """A sidecar's termination message. A Job's has to be read from its pods."""


def observed_job(rayjob: RayJob) -> Object | None:
    job = rayjob.sync.children.get(kinds.JOB, manifest.job_name(rayjob))
    return job if job and rayjob.is_of_this_attempt(job.metadata) and not job.metadata.is_terminating else None


def head_pod(rayjob: RayJob) -> Json | None:
    name = rayjob.cluster.status.head.pod_name if rayjob.cluster else ""
    return rayjob.sync.get(kinds.POD, name) if name else None


def of(rayjob: RayJob) -> SubmitterEnd | None:
    if rayjob.mode == Mode.SIDECAR:
        return _of_sidecar(rayjob)
    job = observed_job(rayjob)
    condition = job.true_condition("Complete", "Failed") if job else None
    if not job or not condition:
        return None
    cause = f"Job {job.name} has failed: {condition.get('reason', '')}: {condition.get('message', '')}".rstrip(": ")
    return SubmitterEnd(condition["type"] == "Failed", _time(rayjob, condition.get("lastTransitionTime")), cause)


def has_exited(rayjob: RayJob) -> bool:
    """Whether our submitter has done its work. Its Job says so only seconds later."""
    job = observed_job(rayjob) if rayjob.mode == Mode.K8S_JOB and not manifest.has_own_command(rayjob) else None
    return bool(job and helper_pods.termination_message(rayjob.sync, job).get("status") == rayjob.status.job_status)


def outlives_its_container(rayjob: RayJob) -> bool:
    """Whether the submitter has succeeded in a pod that a mesh's sidecar keeps running."""
    job = observed_job(rayjob) if rayjob.mode == Mode.K8S_JOB else None
    return bool(job and any(end.get("exitCode") == 0 for end in helper_pods.exits(rayjob.sync, job)))


def speaks_for_the_job(rayjob: RayJob) -> bool:
    """Whether a failed submitter fails a job that has reached Ray. Only the exit of the user's own program does."""
    job = observed_job(rayjob)
    if rayjob.mode == Mode.SIDECAR or not job:
        return True
    return manifest.has_own_command(rayjob) and bool(helper_pods.exits(rayjob.sync, job))


def replace_follower(rayjob: RayJob, end: SubmitterEnd) -> None:
    """Has a new Job follow the log of a job that runs on without its submitter."""
    job, started = observed_job(rayjob), rayjob.status.ray_job_info.start_time or end.at
    if job and rayjob.mode == Mode.K8S_JOB and not manifest.has_own_command(rayjob) and rayjob.has_valid_spec:
        due = backoff.retry_time(started, end.at, _FOLLOW_AGAIN_SECONDS)
        rayjob.draft.requeue_at(due)
        if rayjob.sync.now >= due:
            rayjob.draft.drop(kinds.JOB, job.metadata, "it has failed, and the job runs on")


def withdraw(rayjob: RayJob) -> None:
    """For a job that has ended. A submitter that is still to send it, or to start another pod, could run it again."""
    job = observed_job(rayjob)
    if job and (not rayjob.status.job_status or is_between_pods(job)):
        call_off(rayjob, job)


def is_between_pods(job: Object) -> bool:
    has_lost_one = job.status.get("failed") or job.status.get("terminating")
    return bool(has_lost_one and not job.status.get("active") and not job.status.get("succeeded")) and not (
        dig(job.status, "uncountedTerminatedPods", "succeeded") or job.true_condition("SuccessCriteriaMet")
    )


def call_off(rayjob: RayJob, job: Object) -> bool:
    """Drops a submitter that can still start a pod, and says whether it was one."""
    if job.true_condition("Complete", "Failed", "FailureTarget"):
        return False
    rayjob.draft.drop(kinds.JOB, job.metadata, "the job is not to be submitted any more")
    return True


def termination_message(rayjob: RayJob, end: SubmitterEnd) -> Json:
    if end.termination_message is not None or not (job := observed_job(rayjob)):
        return end.termination_message or {}
    return helper_pods.termination_message(rayjob.sync, job)


def _of_sidecar(rayjob: RayJob) -> SubmitterEnd | None:
    container = named(dig(head_pod(rayjob), "status", "containerStatuses") or [], manifest.CONTAINER) or {}
    state = dig(container, "state", "terminated")
    if rayjob.sync.settings.gate("SidecarSubmitterRestart") and (not state or state.get("exitCode")):
        has_given_up = container.get("restartCount", 0) >= _SIDECAR_RESTARTS
        state = (state or dig(container, "lastState", "terminated")) if has_given_up else None
    if not state:
        return None
    cause = f"The head's container {manifest.CONTAINER} exited with {state.get('exitCode')}"
    return SubmitterEnd(
        bool(state.get("exitCode")), _time(rayjob, state.get("finishedAt")), cause, helper_pods.message_in(state)
    )


def _time(rayjob: RayJob, text: object) -> datetime:
    return time_in(text) or rayjob.sync.now
