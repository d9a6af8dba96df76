"""`NewClusterWithIncrementalUpgrade`: capacity and traffic move in steps, through the Gateway API."""

from datetime import timedelta

from metaray.api.rayservice import ClusterUpgradeOptions, ServingStatus
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, mappings
from metaray.service import traffic
from metaray.service.rollout import Rollout

_ROLLBACK = "RollbackInProgress"


def set_direction(rollout: Rollout, *, forward: bool) -> None:
    if forward:
        rollout.status.clear_condition(_ROLLBACK)
    else:
        message = f"The spec has changed, so traffic returns to RayCluster {rollout.active.ray_cluster_name}"
        rollout.status.set_condition(_ROLLBACK, True, "DesiredClusterSpecChanged", message, rollout.sync.now)


def fill_shares(rollout: Rollout) -> None:
    """Gives each side its capacity and weight. Where the status has lost them, the route's weights stand for both."""
    active, pending = rollout.active, rollout.pending
    if not rollout.incremental:
        for side in (active, pending):
            side.target_capacity = side.traffic_routed_percent = side.last_traffic_migrated_time = None
    elif not active.ray_cluster_name or not pending.ray_cluster_name:
        only = active if active.ray_cluster_name else pending
        only.target_capacity, only.traffic_routed_percent = 100, 100 if only is active else 0
    elif pending.target_capacity is None or active.target_capacity is None:
        route = rollout.sync.children.get(kinds.HTTP_ROUTE, _route_name(rollout))
        weight = min(traffic.weights(route).get(pending.ray_cluster_name, 0), 100) if route else 0
        pending.target_capacity = pending.traffic_routed_percent = weight
        active.target_capacity, active.traffic_routed_percent = 100, 100 - weight


def step(rollout: Rollout, options: ClusterUpgradeOptions, *, obstacle: str | None, loser_is_set: bool) -> None:
    """Takes one step. `obstacle` is why the side that gains cannot take more traffic yet."""
    back = rollout.is_rolling_back
    gainer, loser = (rollout.active, rollout.pending) if back else (rollout.pending, rollout.active)
    gained, kept, weight = gainer.target_capacity or 0, loser.target_capacity or 0, gainer.traffic_routed_percent or 0
    loser_cluster = rollout.cluster_of(loser)
    rollout.waiting = f"RayCluster {gainer.ray_cluster_name} has {weight}% of the traffic, at {gained}% capacity"
    if unready := _gateway_problem(rollout):
        rollout.waiting = unready
    elif weight == 100 and (kept == 0 or not (loser_cluster and loser_cluster.head_is_ready)):
        if back:
            rollout.abandon("the rollback is complete")
        else:
            rollout.promote()
    elif weight < gained:
        if obstacle and not back:
            rollout.waiting = obstacle
        else:
            _move_traffic(rollout, options, gainer, loser)
    elif gained + kept > 100:
        loser.target_capacity = max(kept - options.max_surge_percent, 0)
    elif loser_is_set:  # or the two together would take more than the surge allows
        gainer.target_capacity = min(gained + options.max_surge_percent, 100)


def want_routing(rollout: Rollout) -> None:
    if options := rollout.incremental:
        listener = {"name": "http", "protocol": "HTTP", "port": 80}
        spec = {"gatewayClassName": options.gateway_class_name, "listeners": [listener]}
        rollout.draft.want(kinds.GATEWAY.new(_gateway_name(rollout), spec=spec), "upgrades are incremental")
        if backends := _backends(rollout):
            rollout.draft.want(_route(rollout, backends), "it splits the traffic")
        else:
            rollout.draft.hold(kinds.HTTP_ROUTE, _route_name(rollout))
    for kind in (kinds.GATEWAY, kinds.HTTP_ROUTE):
        rollout.draft.drop_unwanted(kind, "upgrades are no longer incremental")


def _move_traffic(
    rollout: Rollout, options: ClusterUpgradeOptions, gainer: ServingStatus, loser: ServingStatus
) -> None:
    last, sync = gainer.last_traffic_migrated_time, rollout.sync
    due = last + timedelta(seconds=options.interval_seconds) if last else sync.now
    if sync.now < due:
        rollout.draft.wake_at(due)
        return
    weight = min((gainer.traffic_routed_percent or 0) + options.step_size_percent, gainer.target_capacity or 0)
    if weight != gainer.traffic_routed_percent:
        gainer.traffic_routed_percent, loser.traffic_routed_percent = weight, 100 - weight
        gainer.last_traffic_migrated_time = loser.last_traffic_migrated_time = sync.stamp


def _gateway_problem(rollout: Rollout) -> str | None:
    gateway = rollout.sync.children.get(kinds.GATEWAY, _gateway_name(rollout))
    route = rollout.sync.children.get(kinds.HTTP_ROUTE, _route_name(rollout))
    if not gateway or not gateway.true_condition("Accepted") or not gateway.true_condition("Programmed"):
        return f"Waiting for Gateway {_gateway_name(rollout)} to be accepted and programmed"
    wanted = {s.ray_cluster_name: s.traffic_routed_percent for s in (rollout.active, rollout.pending)}
    if not route or traffic.weights(route) != wanted or not _is_accepted(route):
        return f"Waiting for HTTPRoute {_route_name(rollout)} to be accepted with its present weights"
    return None


def _is_accepted(route: Object) -> bool:
    def holds(parent: Json, type: str) -> bool:
        current = (
            c
            for c in mappings(parent.get("conditions"))
            if c.get("observedGeneration") in (None, route.metadata.generation)
        )
        return any(c.get("type") == type and c.get("status") == "True" for c in current)

    return any(holds(p, "Accepted") and holds(p, "ResolvedRefs") for p in mappings(dig(route.status, "parents")))


def _gateway_name(rollout: Rollout) -> str:
    return f"{rollout.name}-gateway"


def _route_name(rollout: Rollout) -> str:
    return f"{rollout.name}-httproute"


def _backends(rollout: Rollout) -> list[Json]:
    """In the form that the API server stores, since the list of rules is replaced whole."""
    return [
        {
            "group": "",
            "kind": "Service",
            "name": f"{cluster.name}-serve-svc",
            "namespace": rollout.sync.meta.namespace,
            "port": ports[0]["port"],
            "weight": side.traffic_routed_percent,
        }
        for side in (rollout.active, rollout.pending)
        if rollout.active.ray_cluster_name
        and (cluster := rollout.cluster_of(side))
        and (ports := traffic.ports(rollout, cluster))
    ]


def _route(rollout: Rollout, backends: list[Json]) -> Json:
    parent = {"name": _gateway_name(rollout), "namespace": rollout.sync.meta.namespace}
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    return kinds.HTTP_ROUTE.new(_route_name(rollout), spec={"parentRefs": [parent], "rules": [rule]})
