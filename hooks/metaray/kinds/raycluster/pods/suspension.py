"""`suspend` and `idleSuspend`: all pods go, and a suspension that has begun is carried through."""

from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.kinds.raycluster.pods.owned import OwnedPods
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.sync import Sync

SUSPENDING, SUSPENDED = "RayClusterSuspending", "RayClusterSuspended"
_IDLE = "The cluster was idle, so Ray has suspended it. Set spec.idleSuspend to false to resume"


def apply(sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> bool:
    """Says whether the cluster is to have no pods."""
    is_asked, has_begun = cluster.spec.is_suspended, status.is_condition_true(SUSPENDING)
    was_suspended = status.is_condition_true(SUSPENDED)
    is_ending = (is_asked or has_begun) and bool(owned.all)
    if is_ending:
        owned.drop(owned.all, "the cluster is suspended")
    elif has_begun or (is_asked and not was_suspended):
        sync.confirm(kinds.POD, (pod.metadata for pod in sync.children.pods.values()), {labels.CLUSTER: cluster.name})
        status.set_condition(PROVISIONED, False, "RayClusterPodsProvisioning", "", sync.now)
        if not is_asked:
            draft.requeue_after(AT_ONCE)
    status.set_condition(SUSPENDING, is_ending, SUSPENDING, "", sync.now)

    is_suspended = is_asked and not is_ending
    message = _IDLE if cluster.spec.idle_suspend else ""
    reason = _reason_of_suspension(cluster, status) if is_suspended else SUSPENDED
    status.set_condition(SUSPENDED, is_suspended, reason, message, sync.now)
    if is_suspended and not was_suspended:
        draft.event("Suspended", message or "The cluster is suspended, and has no pods")
    elif was_suspended and not is_asked:
        draft.event("Resumed", "The cluster is resumed")
    return is_asked or has_begun


def _reason_of_suspension(cluster: Cluster, status: RayClusterStatus) -> str:
    """A suspension keeps the reason with which it began."""
    earlier = status.condition(SUSPENDED)
    if earlier and earlier.status == "True":
        return earlier.reason
    return "RayClusterIdleSuspended" if cluster.spec.idle_suspend else SUSPENDED
