"""The end of the clusters that are neither active nor pending."""

from datetime import timedelta

from metaray.kinds.rayservice import traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds
from metaray.reconcile.draft import AT_ONCE

_DELAY_SECONDS = 60
_PROPAGATION_SECONDS = 3  # the delay starts when every node has stopped sending traffic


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
