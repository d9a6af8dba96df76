"""Which cluster is active and which is pending, and the end of those that are neither."""

from datetime import timedelta

from metaray.api.causes import Wait
from metaray.api.rayservice import ServingStatus
from metaray.kinds.rayservice import incremental, ray_cluster_config, traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.reconcile import sync_errors
from metaray.reconcile.draft import AT_ONCE

_DELAY_SECONDS = 60
_PROPAGATION_SECONDS = 3  # the delay starts when every node has stopped sending traffic


def restore(rayservice: RayService) -> None:
    """Rebuilds from the children what the status has lost, or what a failed write never put there."""
    status = rayservice.status
    serials = {name: observed.cluster.meta.number(labels.SERIAL) or 0 for name, observed in rayservice.clusters.items()}
    selected = traffic.selected_cluster(rayservice)
    if not rayservice.active.ray_cluster_name and selected in rayservice.clusters:
        if rayservice.pending.ray_cluster_name == selected:
            status.pending_service_status = ServingStatus()
        status.active_service_status = ServingStatus(ray_cluster_name=selected)
    newest = max(serials, key=lambda name: serials[name], default="")
    is_unrecorded = serials.get(newest, 0) > status.cluster_serial
    if is_unrecorded and newest not in (rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name):
        status.pending_service_status = ServingStatus(ray_cluster_name=newest)
    status.cluster_serial = max([status.cluster_serial, *serials.values()])


def wait_for_unclaimed(rayservice: RayService) -> Wait | None:
    """Nothing may change while this service has a cluster that Metacontroller does not show us."""
    named = {rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name} - {""}
    if named and named <= rayservice.clusters.keys():
        return None
    sync = rayservice.sync
    live = sync.list_metadata(kinds.RAY_CLUSTER, rayservice.child_labels)
    if found := next((meta for meta in live if not sync.claims(meta) and not meta.is_terminating), None):
        rayservice.draft.requeue_after(sync_errors.recheck_seconds(sync, found))
        return sync_errors.unclaimed(sync, "RayCluster", found)
    sync.confirm_all(kinds.RAY_CLUSTER)
    return None


def choose(rayservice: RayService) -> None:
    """Makes the pending cluster the one that the spec calls for, if the active one is not."""
    _forget_lost_active(rayservice)
    _review_pending(rayservice)
    if not rayservice.pending.ray_cluster_name and _needs_a_cluster(rayservice):
        ray_cluster_config.begin(rayservice)
    if rayservice.pending.ray_cluster_name and not rayservice.cluster_of(rayservice.pending):
        ray_cluster_config.create(rayservice)


def retire(rayservice: RayService, *, at_once_if_unused: bool = True) -> None:
    """Deletes the other clusters: after the delay if they have served, and never while a Service leads to them."""
    sync, status, lifetime = rayservice.sync, rayservice.status, _lifetime(rayservice)
    was_active = rayservice.stored.active_service_status.ray_cluster_name
    was_pending = rayservice.stored.pending_service_status.ray_cluster_name
    in_use = {rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name}
    before = status.retired_clusters
    status.retired_clusters = {}
    for name in sorted(rayservice.clusters.keys() - in_use):
        if traffic.leads_to(rayservice, name):
            continue
        never_served = at_once_if_unused and name == was_pending and not rayservice.incremental
        retired_now = sync.stamp - lifetime if never_served else sync.stamp
        since = before.get(name, retired_now)
        status.retired_clusters[name] = since
        rayservice.draft.requeue_at(since + lifetime)
        if name in (was_active, was_pending):  # record, then destroy
            rayservice.draft.requeue_after(AT_ONCE)
        elif sync.now >= since + lifetime:
            rayservice.draft.drop(kinds.RAY_CLUSTER, rayservice.clusters[name].cluster.meta, "it no longer serves")


def _lifetime(rayservice: RayService) -> timedelta:
    delay = rayservice.spec.ray_cluster_deletion_delay_seconds
    if delay is None:
        delay = _DELAY_SECONDS
    return timedelta(seconds=delay + _PROPAGATION_SECONDS)


def _forget_lost_active(rayservice: RayService) -> None:
    if rayservice.active.ray_cluster_name and not rayservice.cluster_of(rayservice.active):
        message = f"RayCluster {rayservice.active.ray_cluster_name}, which served, is gone"
        rayservice.draft.note(message)
        rayservice.draft.event("LostRayCluster", message, is_warning=True)
        rayservice.status.active_service_status = ServingStatus()
        rayservice.status.clear_condition("RollbackInProgress")


def _review_pending(rayservice: RayService) -> None:
    """Abandons a pending cluster that the spec no longer calls for, or turns an incremental upgrade round."""
    active, pending = rayservice.cluster_of(rayservice.active), rayservice.cluster_of(rayservice.pending)
    if not rayservice.pending.ray_cluster_name:
        return
    if pending:
        fits = ray_cluster_config.is_foreign(pending) or ray_cluster_config.fits(rayservice, pending)
        if active and rayservice.incremental:
            incremental.set_direction(rayservice, forward=fits)
        elif not fits:
            rayservice.abandon("the spec has changed again")
    elif _was_lost(rayservice):
        rayservice.abandon("it is gone")
    elif active and not _needs_upgrade(rayservice):
        rayservice.abandon("the spec is the active cluster's again")


def _needs_a_cluster(rayservice: RayService) -> bool:
    return not rayservice.cluster_of(rayservice.active) or _needs_upgrade(rayservice)


def _needs_upgrade(rayservice: RayService) -> bool:
    active = rayservice.cluster_of(rayservice.active)
    if not active or not rayservice.upgrades or ray_cluster_config.is_foreign(active):
        return False
    return not ray_cluster_config.fits(rayservice, active)


def _was_lost(rayservice: RayService) -> bool:
    """Whether the pending cluster has existed, as opposed to being on its way."""
    pending = rayservice.pending
    has_reported = bool(pending.ray_cluster_status.conditions)
    return has_reported or rayservice.sync.children.has(kinds.RAY_CLUSTER, pending.ray_cluster_name)
