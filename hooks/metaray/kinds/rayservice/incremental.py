"""`NewClusterWithIncrementalUpgrade`: capacity and traffic move in steps."""

from datetime import timedelta

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import ClusterUpgradeOptions, ServingStatus
from metaray.kinds.rayservice import gateway, traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds

_ROLLBACK = "RollbackInProgress"


def set_direction(rayservice: RayService, *, turn_round: str) -> None:
    """`turn_round` is why the traffic is to go back. Without a reason it goes forward."""
    if not turn_round:
        rayservice.status.clear_condition(_ROLLBACK)
    else:
        message = f"Traffic returns to RayCluster {rayservice.active.ray_cluster_name}, since {turn_round}"
        rayservice.status.set_condition(_ROLLBACK, True, "DesiredClusterSpecChanged", message, rayservice.sync.now)


def fill_shares(rayservice: RayService) -> None:
    """Gives each cluster its capacity and weight. If the status has lost them, the route's weights stand in."""
    active, pending = rayservice.active, rayservice.pending
    route = rayservice.sync.children.get(kinds.HTTP_ROUTE, gateway.route_name(rayservice))
    weights = traffic.weights(route) if route else {}
    is_forgotten = pending.target_capacity is None and pending.ray_cluster_name in weights
    if is_forgotten or pending.traffic_routed_percent or weights.get(pending.ray_cluster_name):
        pending.has_had_traffic = True
    if not rayservice.incremental:
        for serving in (active, pending):
            serving.target_capacity = serving.traffic_routed_percent = serving.last_traffic_migrated_time = None
    elif not active.ray_cluster_name:
        pending.target_capacity, pending.traffic_routed_percent = 100, 0
    elif not pending.ray_cluster_name:
        active.target_capacity, active.traffic_routed_percent = 100, 100
    elif pending.target_capacity is None or active.target_capacity is None:
        weight = min(weights.get(pending.ray_cluster_name, 0), 100)
        pending.target_capacity = pending.traffic_routed_percent = weight
        active.target_capacity, active.traffic_routed_percent = 100, 100 - weight


def standstill(options: ClusterUpgradeOptions) -> Problem | None:
    """KubeRay takes a surge or a step of 0. The service runs on with either, but no upgrade can end."""
    paces = {"maxSurgePercent": options.max_surge_percent, "stepSizePercent": options.step_size_percent}
    for field, percent in paces.items():
        if not percent:
            path = ("spec", "upgradeStrategy", "clusterUpgradeOptions", field)
            return Problem(path, "is 0, so an upgrade cannot move any traffic")
    return None


def step(rayservice: RayService, options: ClusterUpgradeOptions, *, obstacle: Wait | None, loser_is_set: bool) -> None:
    """Takes one step. `obstacle` is why the cluster that gains cannot take more traffic yet."""
    back = rayservice.is_rolling_back
    gainer, loser = (rayservice.active, rayservice.pending) if back else (rayservice.pending, rayservice.active)
    gained, kept = gainer.target_capacity or 0, loser.target_capacity or 0
    weight = gainer.traffic_routed_percent or 0
    loser_cluster = rayservice.cluster_of(loser)
    is_loser_done = kept == 0 or not loser_cluster or not loser_cluster.ray_is_ready(rayservice.sync)
    progress = f"RayCluster {gainer.ray_cluster_name} has {weight}% of the traffic, at {gained}% capacity"
    rayservice.waiting = Wait(Cause.UPDATING, progress)
    if unready := gateway.not_ready(rayservice):
        rayservice.waiting = unready
    elif weight == 100 and is_loser_done:
        if back:
            rayservice.abandon("the rollback is complete")
        else:
            rayservice.promote()
    elif problem := standstill(options):
        rayservice.waiting = Wait(Cause.INVALID_SPEC, str(problem))
    elif weight < gained:
        if obstacle and not back:
            rayservice.waiting = obstacle
        else:
            _move_traffic(rayservice, options, gainer, loser)
    elif gained + kept > 100:
        loser.target_capacity = max(kept - options.max_surge_percent, 0)
    elif loser_is_set:  # or the two together would take more than the surge allows
        gainer.target_capacity = min(gained + options.max_surge_percent, 100)


def _move_traffic(
    rayservice: RayService, options: ClusterUpgradeOptions, gainer: ServingStatus, loser: ServingStatus
) -> None:
    last, sync = gainer.last_traffic_migrated_time, rayservice.sync
    due = last + timedelta(seconds=options.interval_seconds) if last else sync.now
    if sync.now < due:
        rayservice.draft.requeue_at(due)
        return
    weight = min((gainer.traffic_routed_percent or 0) + options.step_size_percent, gainer.target_capacity or 0)
    if weight != gainer.traffic_routed_percent:
        gainer.traffic_routed_percent, loser.traffic_routed_percent = weight, 100 - weight
        gainer.last_traffic_migrated_time = loser.last_traffic_migrated_time = sync.stamp
