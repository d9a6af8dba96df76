"""`NewClusterWithIncrementalUpgrade`: capacity and traffic move in steps, through the Gateway API."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import ClusterUpgradeOptions, ServingStatus
from metaray.kube import kinds
from metaray.kube.json import Json, dig
from metaray.protocol.objects import Object, mappings
from metaray.service import traffic
from metaray.service.rayservice import RayService

_ROLLBACK = "RollbackInProgress"


def set_direction(rayservice: RayService, *, forward: bool) -> None:
    if forward:
        rayservice.status.clear_condition(_ROLLBACK)
    else:
        message = f"The spec has changed, so traffic returns to RayCluster {rayservice.active.ray_cluster_name}"
        rayservice.status.set_condition(_ROLLBACK, True, "DesiredClusterSpecChanged", message, rayservice.sync.now)


def fill_shares(rayservice: RayService) -> None:
    """Gives each cluster its capacity and weight. If the status has lost them, the route's weights stand in."""
    active, pending = rayservice.active, rayservice.pending
    if not rayservice.incremental:
        for serving in (active, pending):
            serving.target_capacity = serving.traffic_routed_percent = serving.last_traffic_migrated_time = None
    elif not active.ray_cluster_name or not pending.ray_cluster_name:
        only = active if active.ray_cluster_name else pending
        only.target_capacity, only.traffic_routed_percent = 100, 100 if only is active else 0
    elif pending.target_capacity is None or active.target_capacity is None:
        route = rayservice.sync.children.get(kinds.HTTP_ROUTE, _route_name(rayservice))
        weight = min(traffic.weights(route).get(pending.ray_cluster_name, 0), 100) if route else 0
        pending.target_capacity = pending.traffic_routed_percent = weight
        active.target_capacity, active.traffic_routed_percent = 100, 100 - weight


def step(rayservice: RayService, options: ClusterUpgradeOptions, *, obstacle: Wait | None, loser_is_set: bool) -> None:
    """Takes one step. `obstacle` is why the cluster that gains cannot take more traffic yet."""
    back = rayservice.is_rolling_back
    gainer, loser = (rayservice.active, rayservice.pending) if back else (rayservice.pending, rayservice.active)
    gained, kept, weight = gainer.target_capacity or 0, loser.target_capacity or 0, gainer.traffic_routed_percent or 0
    loser_cluster = rayservice.cluster_of(loser)
    progress = f"RayCluster {gainer.ray_cluster_name} has {weight}% of the traffic, at {gained}% capacity"
    rayservice.waiting = Wait(Cause.UPDATING, progress)
    if unready := _gateway_problem(rayservice):
        rayservice.waiting = Wait(Cause.UPDATING, unready)
    elif weight == 100 and (kept == 0 or not (loser_cluster and loser_cluster.head_is_ready)):
        if back:
            rayservice.abandon("the rollback is complete")
        else:
            rayservice.promote()
    elif weight < gained:
        if obstacle and not back:
            rayservice.waiting = obstacle
        else:
            _move_traffic(rayservice, options, gainer, loser)
    elif gained + kept > 100:
        loser.target_capacity = max(kept - options.max_surge_percent, 0)
    elif loser_is_set:  # or the two together would take more than the surge allows
        gainer.target_capacity = min(gained + options.max_surge_percent, 100)


def want_routing(rayservice: RayService) -> None:
    if options := rayservice.incremental:
        listener = {"name": "http", "protocol": "HTTP", "port": 80}
        spec = {"gatewayClassName": options.gateway_class_name, "listeners": [listener]}
        rayservice.draft.want(kinds.GATEWAY.new(_gateway_name(rayservice), spec=spec), "upgrades are incremental")
        if backends := _backends(rayservice):
            rayservice.draft.want(_route(rayservice, backends), "it splits the traffic")
        else:
            rayservice.draft.hold(kinds.HTTP_ROUTE, _route_name(rayservice))
    for kind in (kinds.GATEWAY, kinds.HTTP_ROUTE):
        rayservice.draft.drop_unwanted(kind, "upgrades are no longer incremental")


def _move_traffic(
    rayservice: RayService, options: ClusterUpgradeOptions, gainer: ServingStatus, loser: ServingStatus
) -> None:
    last, sync = gainer.last_traffic_migrated_time, rayservice.sync
    due = last + timedelta(seconds=options.interval_seconds) if last else sync.now
    if sync.now < due:
        rayservice.draft.wake_at(due)
        return
    weight = min((gainer.traffic_routed_percent or 0) + options.step_size_percent, gainer.target_capacity or 0)
    if weight != gainer.traffic_routed_percent:
        gainer.traffic_routed_percent, loser.traffic_routed_percent = weight, 100 - weight
        gainer.last_traffic_migrated_time = loser.last_traffic_migrated_time = sync.stamp


def _gateway_problem(rayservice: RayService) -> str | None:
    gateway = rayservice.sync.children.get(kinds.GATEWAY, _gateway_name(rayservice))
    route = rayservice.sync.children.get(kinds.HTTP_ROUTE, _route_name(rayservice))
    if not gateway or not gateway.true_condition("Accepted") or not gateway.true_condition("Programmed"):
        return f"Waiting for Gateway {_gateway_name(rayservice)} to be accepted and programmed"
    wanted = {s.ray_cluster_name: s.traffic_routed_percent for s in (rayservice.active, rayservice.pending)}
    if not route or traffic.weights(route) != wanted or not _is_accepted(route):
        return f"Waiting for HTTPRoute {_route_name(rayservice)} to be accepted with its present weights"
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


def _gateway_name(rayservice: RayService) -> str:
    return f"{rayservice.name}-gateway"


def _route_name(rayservice: RayService) -> str:
    return f"{rayservice.name}-httproute"


def _backends(rayservice: RayService) -> list[Json]:
    """In the form that the API server stores, since the list of rules is replaced whole."""
    return [
        {
            "group": "",
            "kind": "Service",
            "name": f"{cluster.name}-serve-svc",
            "namespace": rayservice.sync.meta.namespace,
            "port": ports[0]["port"],
            "weight": serving.traffic_routed_percent,
        }
        for serving in (rayservice.active, rayservice.pending)
        if rayservice.active.ray_cluster_name
        and (cluster := rayservice.cluster_of(serving))
        and (ports := traffic.ports(rayservice, cluster))
    ]


def _route(rayservice: RayService, backends: list[Json]) -> Json:
    parent = {"name": _gateway_name(rayservice), "namespace": rayservice.sync.meta.namespace}
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    return kinds.HTTP_ROUTE.new(_route_name(rayservice), spec={"parentRefs": [parent], "rules": [rule]})
