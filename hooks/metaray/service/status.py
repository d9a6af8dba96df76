"""A RayService's conditions."""

from metaray.api.rayservice import RayServiceStatus, ServingStatus
from metaray.service import applications, traffic, validation
from metaray.service.applications import Serve
from metaray.service.rollout import Rollout

_TIMED_OUT = "InitializingTimeout"


def has_timed_out(status: RayServiceStatus) -> bool:
    ready = status.condition("Ready")
    return bool(ready and ready.reason == _TIMED_OUT)


def check_timeout(rollout: Rollout) -> bool:
    """Says whether the service has used up its time to become ready, which is final."""
    sync, status = rollout.sync, rollout.status
    ready, limit = status.condition("Ready"), validation.initializing_timeout(sync)
    if ready and limit and ready.reason == "Initializing" and not rollout.active.ray_cluster_name:
        rollout.draft.wake_at(ready.last_transition_time + limit)
        if sync.now >= ready.last_transition_time + limit:
            message = f"RayService failed to become ready within the configured timeout of {limit}. {ready.message}"
            status.set_condition("Ready", False, _TIMED_OUT, message, sync.now)
            status.pending_service_status = ServingStatus()
    return has_timed_out(status)


def report_serve(rollout: Rollout, side: ServingStatus, serve: Serve) -> None:
    status, now = rollout.status, rollout.sync.now
    status.set_condition("ServeConfigApplied", serve.is_applied, serve.reason, serve.message, now)
    failing = applications.not_running(side)
    status.set_condition("ApplicationsRunning", not failing, *(failing or ("Running", "Every application runs")), now)


def report(rollout: Rollout) -> None:
    status, now = rollout.status, rollout.sync.now
    for side in (rollout.active, rollout.pending):
        if cluster := rollout.cluster_of(side):
            side.ray_cluster_status = cluster.status.summary()
    active, pending = rollout.active.ray_cluster_name, rollout.pending.ray_cluster_name
    ready = status.condition("Ready")
    has_served = bool(ready and ready.reason in ("NonZeroServeEndpoints", "ZeroServeEndpoints"))
    count = status.num_serve_endpoints = traffic.count_endpoints(rollout) if active or has_served else 0
    status.service_status = "Running" if count else ""
    if count:
        status.set_condition("Ready", True, "NonZeroServeEndpoints", "The service has pods that answer", now)
    else:
        message = rollout.waiting or "Waiting for the serve Service to have an endpoint"
        status.set_condition("Ready", False, "ZeroServeEndpoints" if has_served else "Initializing", message, now)

    if active and pending:
        status.set_condition("UpgradeInProgress", True, "BothActivePendingClustersExist", rollout.waiting, now)
    elif active:
        status.set_condition("UpgradeInProgress", False, "NoPendingCluster", "No upgrade is under way", now)
    elif has_served:
        status.set_condition("UpgradeInProgress", None, "NoActiveCluster", "The active cluster is gone", now)
    else:
        status.set_condition("UpgradeInProgress", False, "Initializing", "The first cluster is being prepared", now)
