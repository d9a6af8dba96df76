"""Pods that bear a cluster's name, but that Metacontroller does not show to us."""

from metaray.api.causes import Wait
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.pods.owned import OwnedPods, is_head
from metaray.kube import kinds, labels
from metaray.protocol.objects import Meta
from metaray.reconcile import sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def wait_for_pods(sync: Sync, draft: Draft, owned: OwnedPods) -> Wait | None:
    """Nothing may be created while such pods exist.

    They are KubeRay's, or restored from a backup, or left by an earlier cluster. A second head must not join them.
    """
    if any(pod.is_alive for pod in owned.heads):
        return None
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: sync.meta.name})
    blocking = [pod for pod in live if not sync.claims(pod) and _blocks_a_head(sync, pod)]
    if not blocking:
        return None
    pod = min(blocking, key=lambda pod: (pod.is_terminating, pod.name))
    draft.requeue_after(sync_errors.recheck_seconds(sync, pod))
    return sync_errors.unclaimed(sync, "Pod", pod)


def _blocks_a_head(sync: Sync, pod: Meta) -> bool:
    if is_head(pod):  # while it terminates, the head Service still leads new workers to it
        return not pod.is_overdue(sync.now) or pod.annotations.get(fault_tolerance.ENABLED) == "true"
    return pod.labels.get(labels.NODE_TYPE) == "worker" and not pod.is_terminating
