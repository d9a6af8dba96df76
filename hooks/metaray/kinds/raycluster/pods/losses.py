"""`status.podLosses`: how Ray has ended in each pod, noted while the pod is still there to say."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from metaray.api.attempts import FailureCause
from metaray.api.raycluster import PodLoss
from metaray.kube import labels
from metaray.kube.containers import main_container
from metaray.kube.json import dig
from metaray.kube.wording import with_detail
from metaray.protocol.objects import time_in
from metaray.protocol.pod import Pod, StateDetails

FAILED = "Failed"
_KEPT = {"head": 3, "worker": 8}
_MESSAGE_CHARACTERS = 400
_REPLACED_WITHIN = timedelta(minutes=2)


def updated(
    known: list[PodLoss], pods: Iterable[Pod], vanished_head: str, now: datetime, *, is_bounded: bool = True
) -> list[PodLoss]:
    """What is known, with what the pods show. A head that has vanished unseen can only have been deleted."""
    losses = list(known)
    for pod in pods:
        noted = [loss for loss in known if loss.pod_name == pod.name]
        for loss in of_pod(pod, now):
            if not any(_is_same(pod, loss, old) for old in noted):
                losses.append(loss)
    if vanished_head and not any(_was_final(loss, vanished_head, now) for loss in losses):
        message = f"Pod {vanished_head} was deleted"
        losses.append(
            PodLoss(pod_name=vanished_head, node_type="head", cause=FailureCause.DISRUPTED, message=message, time=now)
        )
    losses.sort(key=lambda loss: (loss.time, loss.pod_name))
    if not is_bounded:
        return losses
    latest = []
    for node_type, kept in _KEPT.items():
        latest += [loss for loss in losses if loss.node_type == node_type][-kept:]
    return latest


def of_pod(pod: Pod, now: datetime) -> Iterator[PodLoss]:
    """An end of Ray's container after the pod's eviction or deletion follows from that, and is no loss of its own."""

    def loss(cause: str, message: str, time: datetime | None) -> PodLoss:
        where = {"pod_ip": pod.status.pod_ip, "node_type": pod.metadata.labels.get(labels.NODE_TYPE, "")}
        time = time or pod.metadata.creation_timestamp or now
        return PodLoss(pod_name=pod.name, cause=cause, message=message[:_MESSAGE_CHARACTERS], time=time, **where)

    how, disrupted_at = _disruption(pod, now)
    end = _last_end_of_ray(pod)
    ended_at = time_in(end.finished_at) if end else None
    came_first = bool(ended_at and disrupted_at and ended_at < disrupted_at)
    is_own_end = bool(end) and (not how or came_first)
    if end and is_own_end:
        yield loss(*_own_end(pod, end), ended_at)
    if how and not (is_own_end and pod.is_dead):
        yield loss(FailureCause.DISRUPTED, f"Pod {pod.name} {how}", disrupted_at)
    elif not end and pod.is_dead:
        yield loss(FAILED, pod.failure, now)


def has_lost_its_node(pod: Pod) -> bool:
    """The node controller then takes the pod's readiness away, and leaves the rest as the kubelet last wrote it."""
    ready, containers = pod.condition("Ready"), pod.condition("ContainersReady")
    if not ready or not containers:
        return False
    return ready.status == "False" and not ready.reason and containers.status == "True"


def memory_limit(pod: Pod) -> str:
    """In words, to follow the pod's name."""
    ray = main_container(dig(pod.metadata.last_applied, "spec") or {}, "")
    if not ray:
        return ""
    limit = dig(ray, "resources", "limits", "memory")
    return f", whose memory limit is {limit}" if limit else ", which has no memory limit"


def _is_same(pod: Pod, loss: PodLoss, noted: PodLoss) -> bool:
    if loss.cause != noted.cause:
        return False
    return loss.time == noted.time or not pod.is_alive  # in a pod that is over, a loss can have no time of its own


def _last_end_of_ray(pod: Pod) -> StateDetails | None:
    if not any(c.state.terminated or c.last_state.terminated for c in pod.status.container_statuses):
        return None  # this spares most pods the search for Ray's container
    ray = pod.ray
    if not ray:
        return None
    return ray.state.terminated or ray.last_state.terminated


def _own_end(pod: Pod, end: StateDetails) -> tuple[str, str]:
    if end.reason == "OOMKilled":
        return (
            FailureCause.OUT_OF_MEMORY,
            f"The kernel killed Ray for lack of memory in pod {pod.name}{memory_limit(pod)}",
        )
    return FAILED, f"Ray exited with {end.exit_code} in pod {pod.name}"


def _disruption(pod: Pod, now: datetime) -> tuple[str, datetime | None]:
    target = pod.condition("DisruptionTarget")
    if target and target.status == "True":
        verb = "was preempted" if target.reason.startswith("Preemption") else "was evicted"
        return with_detail(f"{verb} ({target.reason})", target.message), time_in(target.last_transition_time)
    if pod.status.reason in ("Evicted", "Preempting", "NodeLost", "Shutdown", "Terminated"):
        return with_detail(f"was evicted ({pod.status.reason})", pod.status.message), now
    if pod.metadata.deleted_at:
        return "was deleted", min(pod.metadata.deleted_at, now)
    ready = pod.condition("Ready")
    if ready and has_lost_its_node(pod):
        return "is on a node that has stopped answering", time_in(ready.last_transition_time)
    return "", None


def _was_final(loss: PodLoss, pod_name: str, now: datetime) -> bool:
    """Whether a loss explains why a pod is gone. A restart long ago does not."""
    return loss.pod_name == pod_name and (loss.cause == FailureCause.DISRUPTED or now - loss.time < _REPLACED_WITHIN)
