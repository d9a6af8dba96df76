"""A RayService's conditions."""

from metaray.api.causes import Cause, Wait, most_pressing
from metaray.api.rayservice import UP_TO_DATE, RayServiceStatus, ServingStatus
from metaray.api.serve_versions import Outcome, ServeVersion
from metaray.kinds.rayservice import applications, repair, traffic, up_to_date, validation
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.versions import outcome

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
        status.set_condition(UP_TO_DATE, False, _TIMED_OUT, message, sync.now)
        status.pending_service_status = ServingStatus()
        if version := rayservice.spec_version:
            outcome.fail(rayservice, version, Wait(Cause.PROGRESS_DEADLINE_EXCEEDED, message))


def report(rayservice: RayService, state: ConfigState | None, unreadable: Wait | None) -> None:
    """`state` is that of the goal's cluster, and `unreadable` why the spec is no version."""
    for serving in (rayservice.active, rayservice.pending):
        if cluster := rayservice.cluster_of(serving):
            serving.ray_cluster_status = cluster.status.summary()
    if active := rayservice.cluster_of(rayservice.active):
        rayservice.active_trouble = most_pressing([repair.trouble(rayservice, active), rayservice.active_trouble])
    _report_config(rayservice, state, unreadable)
    _report_applications(rayservice, state)
    setback = unreadable or _failure(rayservice)
    ready = rayservice.status.condition("Ready")
    has_served = bool(ready and ready.reason in ("NonZeroServeEndpoints", "ZeroServeEndpoints"))
    _report_ready(rayservice, setback, has_served=has_served)
    _report_upgrade(rayservice, has_served=has_served)
    up_to_date.report(rayservice, setback)
    rayservice.waiting = setback or _foremost_wait(rayservice)


def _foremost_wait(rayservice: RayService) -> Wait | None:
    waiting, trouble = rayservice.waiting, rayservice.active_trouble
    if trouble and repair.is_under_way(rayservice):
        return trouble.because(waiting)
    return most_pressing([waiting, trouble])


def _report_config(rayservice: RayService, state: ConfigState | None, unreadable: Wait | None) -> None:
    version, goal = rayservice.spec_version, rayservice.goal
    if unreadable:
        state = ConfigState(False, unreadable.cause.value, unreadable.message)
    elif version and (not goal or goal.version.config_hash != version.config_hash):
        is_invalid = version.cause == Cause.INVALID_SERVE_CONFIG
        state = ConfigState(False, "InvalidServeConfig" if is_invalid else "RolledBack", version.message)
    if state:
        now = rayservice.sync.now
        rayservice.status.set_condition("ServeConfigApplied", state.is_applied, state.reason, state.message, now)


def _report_applications(rayservice: RayService, state: ConfigState | None) -> None:
    status, now, version = rayservice.status, rayservice.sync.now, rayservice.spec_version
    is_preparing = rayservice.pending.ray_cluster_name and not rayservice.is_rolling_back
    is_upgrading = is_preparing and not repair.is_under_way(rayservice)
    failing = applications.not_running(rayservice.pending if is_upgrading else rayservice.active)
    if state and failing:
        status.set_condition("ApplicationsRunning", False, failing.reason, failing.wait.message, now)
    elif state:
        status.set_condition("ApplicationsRunning", True, "Running", "Every application runs", now)
    elif version and version.cause == Cause.APPLICATION_FAILED:
        status.set_condition("ApplicationsRunning", False, "DeployFailed", version.message, now)
    else:
        status.clear_condition("ApplicationsRunning")


def _failure(rayservice: RayService) -> Wait | None:
    version = rayservice.spec_version
    if not version or version.outcome != Outcome.FAILED:
        return None
    message = f"Version {version.number} has failed, and {_what_serves(rayservice, version)}. {version.message}"
    return Wait(Cause(version.cause), message)


def _what_serves(rayservice: RayService, failed: ServeVersion) -> str:
    status, active = rayservice.status, rayservice.active.ray_cluster_name
    if status.serving_version:
        return f"version {status.serving_version} serves"
    if rayservice.goal and rayservice.goal.version is not failed:
        obstacle = rayservice.active_trouble or rayservice.waiting
        cause = f" ({obstacle.cause})" if obstacle and obstacle.cause.needs_a_person else ""
        return f"version {rayservice.goal.version.number} does not serve again yet{cause}"
    if status.last_served and not rayservice.goal:
        return f"version {status.last_served.number} cannot be sent again, since its Secret is gone or was edited"
    if not active:
        return "no version serves"
    if failed.ray_cluster_name == active:
        return f"RayCluster {active} has it"
    return f"RayCluster {active} keeps what it had"


def _report_ready(rayservice: RayService, setback: Wait | None, *, has_served: bool) -> None:
    status, now = rayservice.status, rayservice.sync.now
    count = len(traffic.endpoints(rayservice)) if rayservice.active.ray_cluster_name or has_served else 0
    status.num_serve_endpoints = count
    status.service_status = "Running" if count else ""
    if count:
        status.set_condition("Ready", True, "NonZeroServeEndpoints", "The service has pods that answer", now)
        return
    wait = rayservice.active_trouble or rayservice.waiting or setback or _NO_ENDPOINT
    rayservice.waiting = rayservice.waiting or wait
    status.set_condition("Ready", False, "ZeroServeEndpoints" if has_served else "Initializing", wait.message, now)


def _report_upgrade(rayservice: RayService, *, has_served: bool) -> None:
    status, now = rayservice.status, rayservice.sync.now
    active, pending = rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name
    if active and pending:
        message = rayservice.waiting.message if rayservice.waiting else ""
        status.set_condition("UpgradeInProgress", True, "BothActivePendingClustersExist", message, now)
    elif active:
        status.set_condition("UpgradeInProgress", False, "NoPendingCluster", "No upgrade is under way", now)
    elif has_served:
        status.set_condition("UpgradeInProgress", None, "NoActiveCluster", "The active cluster is gone", now)
    else:
        message = "The first cluster is being prepared" if pending else "The service has no cluster"
        status.set_condition("UpgradeInProgress", False, "Initializing", message, now)
