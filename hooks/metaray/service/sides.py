"""Which cluster is active and which is pending, and the end of those that are neither."""

from datetime import timedelta

from metaray.api.rayservice import ServingStatus
from metaray.decision import refusals
from metaray.decision.draft import AT_ONCE
from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.service import incremental, ray_cluster_config, traffic
from metaray.service.rollout import Rollout

_SIDES = ("activeServiceStatus", "pendingServiceStatus")
_DELAY_SECONDS = 60
_PROPAGATION_SECONDS = 3  # the delay starts when every node has stopped sending traffic


def restore(rollout: Rollout) -> None:
    """Rebuilds from the children what the status has lost, or what a failed write never put there."""
    status = rollout.status
    serials = {name: running.cluster.meta.number(labels.SERIAL) or 0 for name, running in rollout.clusters.items()}
    if not rollout.active.ray_cluster_name and (selected := traffic.selected_cluster(rollout)) in rollout.clusters:
        if rollout.pending.ray_cluster_name == selected:
            status.pending_service_status = ServingStatus()
        status.active_service_status = ServingStatus(ray_cluster_name=selected)
    newest = max(serials, key=serials.__getitem__, default="")
    is_unrecorded = serials.get(newest, 0) > status.cluster_serial
    if is_unrecorded and newest not in (rollout.active.ray_cluster_name, rollout.pending.ray_cluster_name):
        status.pending_service_status = ServingStatus(ray_cluster_name=newest)
    status.cluster_serial = max([status.cluster_serial, *serials.values()])


def stranger(rollout: Rollout) -> str | None:
    """Why nothing may change: a cluster of this service that Metacontroller does not show us."""
    named = {rollout.active.ray_cluster_name, rollout.pending.ray_cluster_name} - {""}
    if named and named <= rollout.clusters.keys():
        return None
    sync = rollout.sync
    live = sync.list_metadata(kinds.RAY_CLUSTER, rollout.child_labels)
    if found := next((meta for meta in live if not sync.claims(meta) and not meta.is_terminating), None):
        rollout.draft.wake_in(1 if found.controller else 10)
        return refusals.unclaimed(sync, "RayCluster", found)
    sync.confirm_all(kinds.RAY_CLUSTER)
    return None


def choose(rollout: Rollout) -> None:
    """Makes the pending cluster the one that the spec calls for, if the active one is not."""
    _forget_lost_active(rollout)
    _review_pending(rollout)
    if not rollout.pending.ray_cluster_name and (not rollout.cluster_of(rollout.active) or _needs_upgrade(rollout)):
        ray_cluster_config.begin(rollout)
    if rollout.pending.ray_cluster_name and not rollout.cluster_of(rollout.pending):
        ray_cluster_config.create(rollout)


def retire(rollout: Rollout, *, at_once_if_unused: bool = True) -> None:
    """Deletes the other clusters: after the delay if they have served, and never while a Service leads to them."""
    sync, status, lifetime = rollout.sync, rollout.status, _lifetime(rollout)
    was_active, was_pending = (dig(sync.parent.status, side, "rayClusterName") for side in _SIDES)
    before, status.retired_clusters = status.retired_clusters, {}
    for name in sorted(rollout.clusters.keys() - {rollout.active.ray_cluster_name, rollout.pending.ray_cluster_name}):
        if traffic.leads_to(rollout, name):
            continue
        never_served = at_once_if_unused and name == was_pending and not rollout.incremental
        since = before.get(name) or (sync.stamp - lifetime if never_served else sync.stamp)
        status.retired_clusters[name] = since
        rollout.draft.wake_at(since + lifetime)
        if name in (was_active, was_pending):  # record, then destroy
            rollout.draft.wake_in(AT_ONCE)
        elif sync.now >= since + lifetime:
            rollout.draft.drop(kinds.RAY_CLUSTER, rollout.clusters[name].cluster.meta, "it no longer serves")


def _lifetime(rollout: Rollout) -> timedelta:
    delay = rollout.spec.ray_cluster_deletion_delay_seconds
    return timedelta(seconds=(_DELAY_SECONDS if delay is None else delay) + _PROPAGATION_SECONDS)


def _forget_lost_active(rollout: Rollout) -> None:
    if rollout.active.ray_cluster_name and not rollout.cluster_of(rollout.active):
        rollout.draft.note(f"RayCluster {rollout.active.ray_cluster_name}, which served, is gone")
        rollout.status.active_service_status = ServingStatus()
        rollout.status.clear_condition("RollbackInProgress")


def _review_pending(rollout: Rollout) -> None:
    """Abandons a pending cluster that the spec no longer calls for, or turns an incremental upgrade round."""
    active, pending = rollout.cluster_of(rollout.active), rollout.cluster_of(rollout.pending)
    if not rollout.pending.ray_cluster_name:
        return
    if pending:
        fits = ray_cluster_config.is_foreign(pending) or ray_cluster_config.fits(rollout, pending)
        if active and rollout.incremental:
            incremental.set_direction(rollout, forward=fits)
        elif not fits:
            rollout.abandon("the spec has changed again")
    elif _was_lost(rollout):
        rollout.abandon("it is gone")
    elif active and not _needs_upgrade(rollout):
        rollout.abandon("the spec is the active cluster's again")


def _needs_upgrade(rollout: Rollout) -> bool:
    active = rollout.cluster_of(rollout.active)
    return bool(
        active
        and rollout.upgrades
        and not ray_cluster_config.is_foreign(active)
        and not ray_cluster_config.fits(rollout, active)
    )


def _was_lost(rollout: Rollout) -> bool:
    """Whether the pending cluster has existed, as opposed to being on its way."""
    pending = rollout.pending
    return bool(pending.ray_cluster_status.conditions) or rollout.sync.children.has(
        kinds.RAY_CLUSTER, pending.ray_cluster_name
    )
