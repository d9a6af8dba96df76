"""Workers that are asked for in one answer with their cluster's first head, which saves a sync.

Metacontroller creates an answer's pods in any order, so they could take the room that the head needs. They are not
asked for where that is likely, and they give the room back where it happens.
"""

from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import labels
from metaray.reconcile.sync import Sync

MOST_WORKERS = 16
"""In a larger cluster one sync more counts for little, and its head could be created long after its first worker."""


def may_start(sync: Sync, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> bool:
    """For a cluster whose head this answer asks for. A gang that lost its workers might never be scheduled."""
    has_had_pods = owned.all or any(serials.seen for serials in status.pod_serials.values())
    is_a_gang = cluster.settings.batch_scheduler or cluster.settings.gate("KubernetesWAS")
    if has_had_pods or is_a_gang or status.is_condition_true(PROVISIONED):
        return False
    return 0 < cluster.spec.desired_workers <= MOST_WORKERS and not sync.is_under_a_quota()


def give_way(owned: OwnedPods, status: RayClusterStatus) -> bool:
    """Drops them if they may be in the head's way. Returns whether their successors have to wait for them to go."""
    if status.is_condition_true(PROVISIONED) or any(head.is_scheduled for head in owned.heads):
        return False
    early = [pod for pod in owned.workers if labels.BEFORE_HEAD in pod.metadata.labels]
    has_lost_its_room = any(head.finds_no_node for head in owned.heads) and any(pod.is_scheduled for pod in early)
    if _is_head_refused(status) or has_lost_its_room:
        owned.drop(filter(owned.stays, early), "the head needs the room first")
    return not all(map(owned.stays, early))


def _is_head_refused(status: RayClusterStatus) -> bool:
    failure = status.condition("ReplicaFailure")
    return bool(failure and failure.reason == "FailedCreateHeadPod")
