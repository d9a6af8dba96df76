"""`headGroupSpec`: exactly one head, and never two."""

from metaray.api.raycluster import PROVISIONED, RayClusterStatus
from metaray.cluster import fault_tolerance
from metaray.cluster.roster import HEAD, Order, Roster
from metaray.cluster.view import Cluster
from metaray.decision import refusals
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.protocol.objects import Meta

_RECHECK_SECONDS = 1
_RECHECK_UNOWNED_SECONDS = 10


def strangers(sync: Sync, draft: Draft, roster: Roster) -> str | None:
    """Why nothing may be created: pods of this cluster's name that Metacontroller does not show us.

    They are KubeRay's, or restored from a backup, or left by an earlier cluster. A second head must not join them.
    """
    if any(pod.is_alive for pod in roster.heads):
        return None
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: sync.meta.name})
    in_the_way = [pod for pod in live if not sync.claims(pod) and _blocks_a_head(sync, pod)]
    if not in_the_way:
        return None
    pod = min(in_the_way, key=lambda pod: (pod.is_terminating, pod.name))
    draft.wake_in(_RECHECK_SECONDS if pod.is_terminating or pod.controller else _RECHECK_UNOWNED_SECONDS)
    return refusals.unclaimed(sync, "Pod", pod)


def ensure(sync: Sync, draft: Draft, cluster: Cluster, roster: Roster, status: RayClusterStatus) -> str | None:
    """Replaces a head that has ended. Returns why the cluster has to do without one, if it has."""
    roster.drop((pod for pod in roster.heads if pod.is_dead), "Ray has ended in it")
    if any(pod.is_alive for pod in roster.heads):
        return None
    if cluster.is_marked(labels.NO_HEAD_RESTART) and status.holds(PROVISIONED):
        return f"The head is gone, and the annotation {labels.NO_HEAD_RESTART} forbids a new one"
    fixed_name = _fixed_name(cluster)
    for old in roster.heads:
        # Two heads must never share a store, however long the first one takes to go.
        if fixed_name or fault_tolerance.is_on(cluster) or not old.metadata.is_overdue(sync.now):
            draft.wake_at(old.metadata.overdue_at)
            return f"Waiting for the earlier head, {old.name}, to go"
    _confirm_no_head(sync, roster)
    serial = next(roster.ledger(HEAD).unseen())
    name = fixed_name or f"{cluster.name[:50]}-head-{roster.suffix(HEAD, serial)}"
    roster.order(Order(cluster.head, name, {labels.SERIAL: str(serial)}, "the cluster has no head"))
    return None


def _confirm_no_head(sync: Sync, roster: Roster) -> None:
    live = sync.list_metadata(kinds.POD, {labels.CLUSTER: sync.meta.name})
    sync.compare(kinds.POD, (pod.metadata for pod in roster.heads), (pod for pod in live if _is_head(pod)))


def _fixed_name(cluster: Cluster) -> str | None:
    if cluster.settings.enable_deterministic_head_pod_name:
        return f"{cluster.name[:50]}-head"
    name: str | None = dig(cluster.head.template, "metadata", "name")
    return name


def _is_head(pod: Meta) -> bool:
    return pod.labels.get(labels.NODE_TYPE) == "head"


def _blocks_a_head(sync: Sync, pod: Meta) -> bool:
    if _is_head(pod):  # while it terminates, the head Service still leads new workers to it
        return not pod.is_overdue(sync.now) or pod.annotations.get(fault_tolerance.ENABLED) == "true"
    return pod.labels.get(labels.NODE_TYPE) == "worker" and not pod.is_terminating
