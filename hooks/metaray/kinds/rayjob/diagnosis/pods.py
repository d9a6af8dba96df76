"""What has happened to the pods of an attempt's cluster."""

from datetime import datetime, timedelta
from functools import cached_property

from metaray.api.attempts import FailureCause
from metaray.api.raycluster import PodLoss, RayClusterStatus
from metaray.kinds.raycluster.pods import losses
from metaray.kinds.rayjob.attempt import records
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.protocol.pod import Pod
from metaray.reconcile import kueue

_CLOCK_SKEW = timedelta(seconds=2)
_DRAIN = timedelta(seconds=30)
"""Ray goes on for this long in a pod that is being deleted, and still takes jobs."""
_LATE_REPORT = timedelta(minutes=1)
"""Kubernetes takes this long to notice a node that has gone."""


class Pods:
    def __init__(self, rayjob: RayJob) -> None:
        self._rayjob, self._sync, self._cluster = rayjob, rayjob.sync, rayjob.status.ray_cluster_name

    @cached_property
    def _live(self) -> list[Pod]:
        return self._sync.list_pods({labels.CLUSTER: self._cluster}) if self._cluster else []

    @cached_property
    def _all_losses(self) -> list[PodLoss]:
        """What the cluster has noted, and what it has not seen yet."""
        noted = RayClusterStatus.from_stored(dig(self._sync.get(kinds.RAY_CLUSTER, self._cluster), "status") or {})
        vanished = "" if noted.head.pod_name in (pod.name for pod in self._live) else noted.head.pod_name
        return losses.updated(noted.pod_losses, self._live, vanished, self._sync.stamp, is_bounded=False)

    @cached_property
    def _losses(self) -> list[PodLoss]:
        return [self._explained(loss) for loss in self._all_losses if is_during_the_attempt(self._rayjob, loss)]

    def _explained(self, loss: PodLoss) -> PodLoss:
        """A suspension deletes every pod."""
        observed = self._rayjob.live_cluster if loss.cause == FailureCause.DISRUPTED else None
        if not observed or not observed.cluster.spec.suspend:
            return loss
        why = f"RayCluster {self._cluster} is suspended"
        if kueue.admission(self._sync, "RayCluster", observed.cluster.meta):
            why = f"Kueue has evicted RayCluster {self._cluster}"
        return loss.model_copy(update={"message": f"{loss.message}. {why}"})

    def head_loss(self) -> PodLoss | None:
        """The first one. A job ends with it."""
        return next((loss for loss in self._losses if loss.node_type == "head"), None)

    def loss_at(self, address: str) -> PodLoss | None:
        """Ray knows a pod only by its address. Without one, nothing is known of it."""
        if not address:
            return None
        noted = next((loss for loss in reversed(self._losses) if loss.pod_ip == address), None)
        if noted or not self._live or self._at(address):
            return noted
        if any(loss.pod_ip == address and _is_too_late(self._rayjob, loss) for loss in self._all_losses):
            return None
        # A pod that fails stays until its cluster has seen that. So one that went unseen was deleted.
        message = f"The pod at {address} was deleted"
        return PodLoss(pod_name="", cause=FailureCause.DISRUPTED, message=message, time=self._sync.stamp)

    def with_limit(self, address: str) -> str:
        """A pod and its memory limit, in words."""
        if pod := self._at(address):
            return f"pod {pod.name}{losses.memory_limit(pod)}"
        if not address:
            return "its pod"
        gone = next((loss.pod_name for loss in self._losses if loss.pod_ip == address), "")
        return f"pod {gone}" if gone else f"the pod at {address}"

    def address_of(self, node_id: object) -> str:
        """Ray remembers a node that has died."""
        nodes = self._rayjob.ray.state("nodes", node_id=node_id) if isinstance(node_id, str) else None
        return str(nodes[0].get("node_ip") or "") if nodes else ""

    def _at(self, address: str) -> Pod | None:
        return next((pod for pod in self._live if address and pod.status.pod_ip == address), None)


def is_during_the_attempt(rayjob: RayJob, loss: PodLoss) -> bool:
    record = records.ensure_current(rayjob.status)
    began = record.submission_time or record.cluster_ready_time or record.creation_time
    if _is_too_late(rayjob, loss):
        return False
    if not began or loss.time >= began - _CLOCK_SKEW:
        return True
    was_draining = loss.cause == FailureCause.DISRUPTED and loss.time >= began - _DRAIN
    return was_draining and not _was_replaced_by(rayjob, loss, began)


def _is_too_late(rayjob: RayJob, loss: PodLoss) -> bool:
    ended = rayjob.status.ray_job_info.end_time
    return bool(ended and loss.time > ended + _LATE_REPORT)


def _was_replaced_by(rayjob: RayJob, loss: PodLoss, moment: datetime) -> bool:
    """Whether a head had a ready successor at that moment."""
    ready = rayjob.cluster.status.condition("HeadPodReady") if rayjob.cluster else None
    if loss.node_type != "head" or not ready or ready.status != "True":
        return False
    return loss.time < ready.last_transition_time <= moment
