"""What the pods of a helper Job are doing, and what they left in their termination message."""

from metaray.api.causes import Cause, Wait
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, dig, json_object
from metaray.protocol.objects import Object, first_name
from metaray.protocol.pod import Pod
from metaray.reconcile import kueue, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.facts import List
from metaray.reconcile.sync import Sync

_START_SECONDS = 5


def first_unfinished(sync: Sync, selector: dict[str, str]) -> Pod | None:
    """A pod that has not ended. No event tells us when it does, since it is not our child."""
    for pod in sync.list_pods(selector):
        if pod.status.phase not in ("Succeeded", "Failed") and not pod.metadata.is_overdue(sync.now):
            return pod
    return None


def of_job(sync: Sync, job: Object) -> list[Pod]:
    return sync.list_pods({labels.JOB_UID: job.metadata.uid})


def wait_for_job(sync: Sync, draft: Draft, job: Object | None, wait: Wait) -> Wait:
    """A wait for a Job, with why its pod does not run. No event tells us of that, so we look again."""
    draft.requeue_after(_START_SECONDS)
    return wait.because(why_not_running(sync, job) if job else None)


def why_not_running(sync: Sync, job: Object) -> Wait | None:
    """Why a Job's pod does not run: it is stuck, or the API server has refused it."""
    if job.status.get("ready") or sync.seconds_since(job.metadata.creation_timestamp or sync.now) < _START_SECONDS:
        return None
    if pods := of_job(sync, job):
        pod = min(pods, key=lambda pod: (not pod.is_alive, pod.name))
        if pod.is_gated and (admission := kueue.admission(sync, "Pod", pod.metadata)):
            return admission
        if pod.stuck or pod.is_running:
            return pod.stuck
        return Wait(Cause.STARTING, f"Pod {pod.name} has not started yet")
    selector = f"involvedObject.uid={job.metadata.uid},reason=FailedCreate"
    events = sync.facts.ask(List(kinds.EVENT, sync.meta.namespace, fields=selector))
    first = min(events, key=lambda event: event["metadata"]["name"], default=None)  # each try has another pod name
    return sync_errors.refused(f"Job {job.name} has no pod: {first.get('message', '')}") if first else None


def container_of(job: Object) -> str:
    """The name of a Job's own container. A mesh may have added others."""
    return job.metadata.applied_container or first_name(dig(job.spec, "template", "spec", "containers"))


def exits(sync: Sync, job: Object) -> list[Json]:
    """How a Job's own container ended in each of its pods that are left, and that nobody evicted."""
    name = container_of(job)
    pods = sync.facts.ask(List(kinds.POD, sync.meta.namespace, f"{labels.JOB_UID}={job.metadata.uid}"))
    ends = []
    for pod in pods:
        status = containers.named(dig(pod, "status", "containerStatuses") or [], name)
        end = dig(status, "state", "terminated")
        if end and not _was_disrupted(pod):
            ends.append(end)
    return ends


def has_succeeded(sync: Sync, job: Object) -> bool:
    """A mesh's sidecar can keep the Job itself from ending."""
    return bool(job.true_condition("Complete")) or any(not end.get("exitCode") for end in exits(sync, job))


def termination_message(sync: Sync, job: Object) -> Json:
    """What a Job's latest pod left in its termination message."""
    ends = exits(sync, job)
    with_message = [end for end in ends if end.get("message")]
    return message_in(max(with_message, key=lambda end: end.get("finishedAt") or "", default={}))


def message_in(terminated: Json) -> Json:
    text = terminated.get("message") or ""
    if not text.strip("{}"):
        return {}
    return json_object(text) or {"message": text}


def _was_disrupted(pod: Json) -> bool:
    found = Object.model_validate(pod)
    return bool(found.true_condition("DisruptionTarget") or found.status.get("reason") == "Evicted")
