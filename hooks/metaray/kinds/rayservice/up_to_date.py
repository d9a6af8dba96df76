"""The condition `UpToDate`, which holds only while the present spec is the one that serves."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import UP_TO_DATE
from metaray.kinds.rayservice import ray_cluster_config, repair, start_options, traffic
from metaray.kinds.rayservice.rayservice import RayService


def report(rayservice: RayService, setback: Wait | None) -> None:
    """`setback` is why the spec's version is not even being tried."""
    status, now = rayservice.status, rayservice.sync.now
    if setback:
        status.set_condition(UP_TO_DATE, False, setback.cause.value, setback.message, now)
    elif wait := _await_the_traffic(rayservice):
        wait = rayservice.waiting = rayservice.waiting or wait
        status.set_condition(UP_TO_DATE, False, wait.cause.value, wait.message, now)
    elif outdated := _why_outdated(rayservice):
        status.set_condition(UP_TO_DATE, False, "ClusterOutdated", outdated, now)
    else:
        status.set_condition(UP_TO_DATE, True, "Serving", f"Version {status.spec_version} serves", now)


def _await_the_traffic(rayservice: RayService) -> Wait | None:
    """A client that is told of a version may call it at once, so each node must have learnt of the endpoints."""
    number, stored = rayservice.status.spec_version, rayservice.stored
    if not _serves(rayservice):
        return Wait(Cause.UPDATING, f"Waiting for version {number} to serve")
    is_same_cluster = stored.active_service_status.ray_cluster_name == rayservice.active.ray_cluster_name
    if is_same_cluster and stored.is_condition_true(UP_TO_DATE):
        return None
    arriving = Wait(Cause.UPDATING, f"Waiting for every node to send its requests to version {number}")
    if not traffic.has_arrived(rayservice):
        return arriving
    timer = rayservice.draft.run_timer(f"Arrival{number}", traffic.PROPAGATION.total_seconds())
    return None if timer.has_run_out else arriving


def _serves(rayservice: RayService) -> bool:
    status = rayservice.status
    applied = status.condition("ServeConfigApplied")
    if not status.serving_version or status.serving_version != status.spec_version:
        return False
    is_upgrading = rayservice.pending.ray_cluster_name and not repair.is_under_way(rayservice)
    return not is_upgrading and bool(status.num_serve_endpoints) and not (applied and applied.status == "False")


def _why_outdated(rayservice: RayService) -> str:
    active = rayservice.cluster_of(rayservice.active)
    if not active:
        return ""
    if ray_cluster_config.is_current(rayservice, active):
        return start_options.why_not_in_effect(rayservice.spec, active)
    if rayservice.upgrades or ray_cluster_config.fits(rayservice.spec, active):
        return f"RayCluster {active.name} is being updated"
    return f"RayCluster {active.name} was made from an earlier rayClusterConfig, and upgrades are off"
