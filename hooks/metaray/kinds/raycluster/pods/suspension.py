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
    is_ending = (is_asked or has_begun) and bool(owned.all)
    if is_ending:
        owned.drop(owned.all, "the cluster is suspended")
    elif has_begun or (is_asked and not status.is_condition_true(SUSPENDED)):
        sync.confirm(kinds.POD, (pod.metadata for pod in sync.children.pods.values()), {labels.CLUSTER: cluster.name})
        status.set_condition(PROVISIONED, False, "RayClusterPodsProvisioning", "", sync.now)
        if not is_asked:
            draft.requeue_after(AT_ONCE)
    status.set_condition(SUSPENDING, is_ending, SUSPENDING, "", sync.now)
    cause = _IDLE if cluster.spec.idle_suspend else ""
    is_suspended, old = is_asked and not is_ending, status.condition(SUSPENDED)
    reason = "RayClusterIdleSuspended" if is_suspended and cluster.spec.idle_suspend else SUSPENDED
    reason = old.reason if old and is_suspended and status.is_condition_true(SUSPENDED) else reason
    if is_suspended and not status.is_condition_true(SUSPENDED):
        draft.event("Suspended", cause or "The cluster is suspended, and has no pods")
    elif not is_asked and status.is_condition_true(SUSPENDED):
        draft.event("Resumed", "The cluster is resumed")
    status.set_condition(SUSPENDED, is_suspended, reason, cause, sync.now)
    return is_asked or has_begun
