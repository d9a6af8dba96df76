"""The end of the clusters that are neither active nor pending."""

from datetime import datetime, timedelta
from typing import NamedTuple

from metaray.api.base import timestamp
from metaray.api.rayservice import DRAINING
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import drain_job, traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.kube.wording import counted
from metaray.reconcile.draft import AT_ONCE

_DELAY_SECONDS = 60


class Reprieve(NamedTuple):
    """Why a cluster is still there."""

    reason: str
    """That of the condition `Draining`."""
    message: str


def retire(rayservice: RayService, *, at_once_if_unused: bool = True) -> None:
    """Deletes the other clusters, and never one that a Service leads to."""
    _record(rayservice, at_once_if_unused=at_once_if_unused)
    status, stored, reprieves = rayservice.status, rayservice.stored, []
    for name, since in status.retired_clusters.items():
        cluster = rayservice.clusters[name]
        if name in (stored.active_service_status.ray_cluster_name, stored.pending_service_status.ray_cluster_name):
            rayservice.draft.requeue_after(AT_ONCE)  # record, then destroy
        elif reprieve := _reprieve(rayservice, cluster, since):
            reprieves.append(reprieve)
        else:
            rayservice.draft.drop(kinds.RAY_CLUSTER, cluster.cluster.meta, "it no longer serves")
    if reprieves:
        message = ". ".join(reprieve.message for reprieve in reprieves)
        status.set_condition(DRAINING, True, reprieves[0].reason, message, rayservice.sync.now)
    else:
        status.clear_condition(DRAINING)


def _record(rayservice: RayService, *, at_once_if_unused: bool) -> None:
    status, now, pending = rayservice.status, rayservice.sync.stamp, rayservice.stored.pending_service_status
    in_use = {rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name}
    retired, draining = status.retired_clusters, status.draining_clusters
    status.retired_clusters, status.draining_clusters = {}, []
    for name in sorted(rayservice.clusters.keys() - in_use):
        if traffic.leads_to(rayservice, name):
            continue
        if name in retired:
            since, has_had_traffic = retired[name], name in draining
        elif name != pending.ray_cluster_name or pending.has_had_traffic or pending.last_traffic_migrated_time:
            since, has_had_traffic = now, True
        elif at_once_if_unused:
            since, has_had_traffic = now - _delay(rayservice) - traffic.PROPAGATION, False
        else:
            since, has_had_traffic = now, False
        status.retired_clusters[name] = since
        if has_had_traffic:
            status.draining_clusters.append(name)


def _delay(rayservice: RayService) -> timedelta:
    seconds = rayservice.spec.ray_cluster_deletion_delay_seconds
    return timedelta(seconds=_DELAY_SECONDS if seconds is None else seconds)


def _reprieve(rayservice: RayService, cluster: ObservedCluster, since: datetime) -> Reprieve | None:
    delay_end = since + _delay(rayservice)
    earliest = delay_end + traffic.PROPAGATION
    rayservice.draft.requeue_at(earliest)
    is_draining = cluster.name in rayservice.status.draining_clusters
    if is_draining and (busy := _await_requests(rayservice, cluster, since, delay_end)):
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
    seconds = max(limit, (delay_end + traffic.PROPAGATION - since).total_seconds())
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
        requests = counted(report.requests, "request")
        busy = f"RayCluster {cluster.name} stays to finish {requests}, until {latest} at most"
        return Reprieve("RequestsInProgress", busy)
    earliest = timestamp(delay_end + traffic.PROPAGATION)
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
        message = f"{deleted}. That cuts {counted(report.requests, 'request')}"
    else:
        return
    rayservice.draft.event("DrainTimedOut", message, is_warning=True, is_standing=True)
