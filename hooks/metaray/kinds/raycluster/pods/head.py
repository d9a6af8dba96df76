"""`headGroupSpec`: exactly one head, and never two."""

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.pods.owned import HEAD, NewPod, OwnedPods, is_head
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def ensure(
    sync: Sync, draft: Draft, cluster: Cluster, owned: OwnedPods, status: RayClusterStatus, backoff: Wait | None
) -> Wait | None:
    """Replaces a head that has ended. Returns why the cluster has to do without one, if it has."""
    for pod in owned.heads:
        if pod.is_dead:
            owned.drop([pod], pod.how_it_ended)
    if any(pod.is_alive for pod in owned.heads):
        return None
    if cluster.has_true_annotation(labels.NO_HEAD_RESTART) and status.is_condition_true(PROVISIONED):
        message = f"The head is gone, and the annotation {labels.NO_HEAD_RESTART} forbids a new one"
        return Wait(Cause.HEAD_RESTART_DISABLED, message)
    fixed_name = _fixed_name(cluster)
    # Two heads must never share a name or a store, however long the first one takes to go.
    would_clash = bool(fixed_name) or fault_tolerance.is_on(cluster)
    for old in owned.heads:
        if would_clash or not old.metadata.is_overdue(sync.now):
            draft.requeue_at(old.metadata.overdue_at)
            return Wait(Cause.TERMINATING, f"Waiting for the earlier head, {old.name}, to go")
    for old in owned.quarantined:
        if would_clash and is_head(old.metadata) and not old.is_dead:
            why = "a new head would share its name or its store. Delete it, or give it back its label"
            return Wait(Cause.SEVERAL_HEADS, f"The head {old.name} has lost the label {labels.CLUSTER}, and {why}")
    if backoff:
        return backoff
    _confirm_no_head(sync, owned)
    serial = next(owned.serial_ranges(HEAD).unseen())
    name = fixed_name or f"{cluster.name[:50]}-head-{owned.suffix(HEAD, serial)}"
    owned.create(NewPod(cluster.head, name, {labels.SERIAL: str(serial)}, "the cluster has no head"))
    return None


def _confirm_no_head(sync: Sync, owned: OwnedPods) -> None:
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: sync.meta.name})
    sync.compare(kinds.POD, (pod.metadata for pod in owned.heads), (pod for pod in live if is_head(pod)))


def _fixed_name(cluster: Cluster) -> str | None:
    if cluster.settings.enable_deterministic_head_pod_name:
        return f"{cluster.name[:50]}-head"
    name: str | None = dig(cluster.head.template, "metadata", "name")
    return name
