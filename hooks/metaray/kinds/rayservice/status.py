"""A RayService's conditions."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import RayServiceStatus, ServingStatus
from metaray.kinds.rayservice import applications, traffic, validation
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService

_TIMED_OUT = "InitializingTimeout"
_NO_ENDPOINT = Wait(Cause.STARTING, "Waiting for the serve Service to have an endpoint")


def has_timed_out(status: RayServiceStatus) -> bool:
    ready = status.condition("Ready")
    return bool(ready and ready.reason == _TIMED_OUT)


def enforce_timeout(rayservice: RayService) -> None:
    """Fails a service that has used up its time to become ready, which is final."""
    sync, status = rayservice.sync, rayservice.status
    ready, limit = status.condition("Ready"), validation.initializing_timeout(sync)
    if not ready or not limit or ready.reason != "Initializing" or rayservice.active.ray_cluster_name:
        return
    timer = rayservice.draft.run_timer("Initializing", limit.total_seconds())
    if timer.has_run_out:
        message = f"RayService failed to become ready within the configured timeout of {limit}. {ready.message}"
        status.set_condition("Ready", False, _TIMED_OUT, message, sync.now)
        status.pending_service_status = ServingStatus()


def report_serve(rayservice: RayService, serving: ServingStatus, serve: ConfigState) -> None:
    status, now = rayservice.status, rayservice.sync.now
    status.set_condition("ServeConfigApplied", serve.is_applied, serve.reason, serve.message, now)
    if failing := applications.not_running(serving):
        status.set_condition("ApplicationsRunning", False, failing.reason, failing.wait.message, now)
    else:
        status.set_condition("ApplicationsRunning", True, "Running", "Every application runs", now)


def report(rayservice: RayService) -> None:
    status, now = rayservice.status, rayservice.sync.now
    for serving in (rayservice.active, rayservice.pending):
        if cluster := rayservice.cluster_of(serving):
            serving.ray_cluster_status = cluster.status.summary()
    active, pending = rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name
    ready = status.condition("Ready")
    has_served = bool(ready and ready.reason in ("NonZeroServeEndpoints", "ZeroServeEndpoints"))
    count = traffic.count_endpoints(rayservice) if active or has_served else 0
    status.num_serve_endpoints = count
    status.service_status = "Running" if count else ""
    if count:
        status.set_condition("Ready", True, "NonZeroServeEndpoints", "The service has pods that answer", now)
    else:
        rayservice.waiting = rayservice.waiting or _NO_ENDPOINT
        message = rayservice.waiting.message
        status.set_condition("Ready", False, "ZeroServeEndpoints" if has_served else "Initializing", message, now)

    if active and pending:
        message = rayservice.waiting.message if rayservice.waiting else ""
        status.set_condition("UpgradeInProgress", True, "BothActivePendingClustersExist", message, now)
    elif active:
        status.set_condition("UpgradeInProgress", False, "NoPendingCluster", "No upgrade is under way", now)
    elif has_served:
        status.set_condition("UpgradeInProgress", None, "NoActiveCluster", "The active cluster is gone", now)
    else:
        status.set_condition("UpgradeInProgress", False, "Initializing", "The first cluster is being prepared", now)
