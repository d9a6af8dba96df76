"""`upgradeStrategy`: what a change to the spec does to running pods."""

from metaray.api.raycluster import AdoptedHead, RayClusterStatus
from metaray.kinds.raycluster.pods.owned import OwnedPods, series_of
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import hashes
from metaray.protocol.pod import Pod


def outdated_pods(cluster: Cluster, owned: OwnedPods) -> list[Pod]:
    outdated: list[Pod] = []
    for group in cluster.spec.groups:
        if pods := owned.pods.get(series_of(group)):
            current = hashes.current_hashes(cluster.spec, group)
            outdated += [pod for pod in pods if hashes.is_outdated(pod, current) and owned.stays(pod)]
    return outdated


def recreate(cluster: Cluster, owned: OwnedPods, status: RayClusterStatus) -> bool:
    """Drops what `Recreate` replaces. Says whether new pods have to wait for the old head to go."""
    head = owned.head
    status.adopted_head = _adoption(head, cluster, status.adopted_head) if head else None
    if not head or cluster.spec.upgrade_strategy.type != "Recreate":
        return False
    adopted = status.adopted_head
    made_from = adopted.spec_hash if adopted else head.metadata.annotations.get(hashes.SPEC_HASH)
    reason = "the spec has changed, and upgradeStrategy is Recreate"
    if not hashes.fits_spec(made_from, cluster.spec) and not head.metadata.is_terminating:
        owned.drop(owned.all, reason)
        return True
    owned.drop(outdated_pods(cluster, owned), reason)
    return False


def is_being_recreated(cluster: Cluster, owned: OwnedPods, worker: Pod) -> bool:
    """Whether a worker of a `Recreate` cluster went with an earlier head, and has outlasted it."""
    if cluster.spec.upgrade_strategy.type != "Recreate" or not owned.head:
        return False
    deleted, created = worker.metadata.deleted_at, owned.head.metadata.creation_timestamp
    return bool(deleted and created and deleted <= created)


def _adoption(head: Pod, cluster: Cluster, recorded: AdoptedHead | None) -> AdoptedHead | None:
    """Another operator's hash cannot be compared with ours, so such a head counts from when we took it over."""
    if head.metadata.annotations.get(hashes.OPERATOR_VERSION) == hashes.OUR_VERSION:
        return None
    if recorded and recorded.pod_name == head.name:
        return recorded
    return AdoptedHead(pod_name=head.name, spec_hash=hashes.spec_hash(cluster.spec))
