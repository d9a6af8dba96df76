"""The end of the clusters that are neither active nor pending."""

from datetime import datetime, timedelta
from typing import NamedTuple

from metaray.api.base import timestamp
from metaray.api.rayservice import DRAINING
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import drain_job, traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.reconcile.draft import AT_ONCE

_DELAY_SECONDS = 60
_PROPAGATION = timedelta(seconds=3)  # the delay starts when every node has stopped sending traffic


class Reprieve(NamedTuple):
    """Why a cluster is still there."""

    reason: str
    """That of the condition `Draining`."""
    message: str


def retire(rayservice: RayService, *, at_once_if_unused: bool = True) -> None:
    """Deletes the other clusters. One that has had traffic gets the delay, and the time to finish its requests."""
    status = rayservice.status
    was_active = rayservice.stored.active_service_status.ray_cluster_name
    was_pending = rayservice.stored.pending_service_status.ray_cluster_name
    in_use = {rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name}
    before, reprieves = status.retired_clusters, []
    status.retired_clusters = {}
    for name in sorted(rayservice.clusters.keys() - in_use):
        if traffic.leads_to(rayservice, name):
            continue
        cluster = rayservice.clusters[name]
        is_unused = at_once_if_unused and name == was_pending and not _pending_has_had_traffic(rayservice)
        since = before.get(name) or (_never(rayservice, cluster) if is_unused else rayservice.sync.stamp)
        status.retired_clusters[name] = since
        if name in (was_active, was_pending):  # record, then destroy
            rayservice.draft.requeue_after(AT_ONCE)
        elif reprieve := _reprieve(rayservice, cluster, since, may_have_requests=at_once_if_unused):
            reprieves.append(reprieve)
        else:
            rayservice.draft.drop(kinds.RAY_CLUSTER, cluster.cluster.meta, "it no longer serves")
    if reprieves:
        message = ". ".join(reprieve.message for reprieve in reprieves)
        status.set_condition(DRAINING, True, reprieves[0].reason, message, rayservice.sync.now)
    else:
        status.clear_condition(DRAINING)


def _pending_has_had_traffic(rayservice: RayService) -> bool:
    pending = rayservice.stored.pending_service_status
    return pending.has_had_traffic or bool(pending.last_traffic_migrated_time)


def _never(rayservice: RayService, cluster: ObservedCluster) -> datetime:
    """A cluster that never had traffic has had none since before it was created."""
    return (cluster.cluster.meta.creation_timestamp or rayservice.sync.stamp) - timedelta(days=1)


def _reprieve(
    rayservice: RayService, cluster: ObservedCluster, since: datetime, *, may_have_requests: bool
) -> Reprieve | None:
    if since <= _never(rayservice, cluster):
        return None
    delay = rayservice.spec.ray_cluster_deletion_delay_seconds
    delay_end = since + timedelta(seconds=_DELAY_SECONDS if delay is None else delay)
    earliest = delay_end + _PROPAGATION
    rayservice.draft.requeue_at(earliest)
    if may_have_requests and (busy := _await_requests(rayservice, cluster, since, delay_end)):
        return busy
    if rayservice.sync.now < earliest:
        return Reprieve("DeletionDelay", f"RayCluster {cluster.name} has no traffic, and goes at {timestamp(earliest)}")
    return None


def _await_requests(
    rayservice: RayService, cluster: ObservedCluster, since: datetime, delay_end: datetime
) -> Reprieve | None:
    """Requests that could not be counted are waited for like any others."""
    sync, limit = rayservice.sync, rayservice.spec.upgrade_strategy.drain_timeout
    if not limit or not _runs_ray(rayservice, cluster):
        return None
    drain_job.want(rayservice, cluster, delay_end)
    if drain_job.has_succeeded(sync, cluster):
        return None
    seconds = max(limit, (delay_end + _PROPAGATION - since).total_seconds())
    timer = rayservice.draft.run_timer(f"Drain/{cluster.name}", seconds)
    report = drain_job.report(sync, cluster)
    if timer.has_run_out:
        _warn_of_cut(rayservice, cluster, report)
        return None
    latest = timestamp(timer.stored.last_probe_time + timedelta(seconds=timer.remaining_seconds))
    if report.requests is None:
        unknown = f"RayCluster {cluster.name} may have requests, so it stays until they are counted, or until {latest}"
        return Reprieve("RequestsUnknown", f"{unknown}. {report.obstacle}")
    if report.requests:
        busy = f"RayCluster {cluster.name} stays to finish {_requests(report.requests)}, until {latest} at most"
        return Reprieve("RequestsInProgress", busy)
    earliest = timestamp(delay_end + _PROPAGATION)
    return Reprieve("DeletionDelay", f"RayCluster {cluster.name} has no request, and goes at {earliest} if none comes")


def _runs_ray(rayservice: RayService, cluster: ObservedCluster) -> bool:
    """Workers can go on serving without their head."""
    pods = rayservice.sync.list_pods({labels.CLUSTER: cluster.name})
    return any(pod.is_running and not (pod.ray and pod.ray.stopped) for pod in pods)


def _warn_of_cut(rayservice: RayService, cluster: ObservedCluster, report: drain_job.Report) -> None:
    limit = rayservice.spec.upgrade_strategy.drain_timeout
    deleted = f"RayCluster {cluster.name} is deleted, since drainTimeoutSeconds ({limit}) has passed"
    if report.requests is None:
        message = f"{deleted}. Its requests could not be counted, so some may be cut. {report.obstacle}"
    elif report.requests:
        message = f"{deleted}. That cuts {_requests(report.requests)}"
    else:
        return
    rayservice.draft.event("DrainTimedOut", message, is_warning=True, is_standing=True)


def _requests(count: int) -> str:
    return "1 request" if count == 1 else f"{count} requests"
