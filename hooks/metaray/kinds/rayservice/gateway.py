"""The Gateway and the HTTPRoute that split the traffic of an incremental upgrade."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayservice import GatewayReference
from metaray.kinds.raycluster import child_names, services
from metaray.kinds.rayservice import traffic
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object, mappings
from metaray.reconcile.facts import Get


def want_routing(rayservice: RayService) -> None:
    if options := rayservice.incremental:
        reference = _reference(rayservice)
        if not options.gateway_ref:
            listener = {"name": "http", "protocol": "HTTP", "port": 80}
            spec = {"gatewayClassName": options.gateway_class_name, "listeners": [listener]}
            rayservice.draft.want(kinds.GATEWAY.new(reference.name, spec=spec), "upgrades are incremental")
        elif reference.namespace == rayservice.sync.meta.namespace:  # it may be the one that we made before
            rayservice.draft.hold(kinds.GATEWAY, reference.name)
        if options.gateway_ref and not _gateway(rayservice):
            rayservice.waiting = _missing(reference)
        if backends := _backends(rayservice):
            rayservice.draft.want(_route(rayservice, backends), "it splits the traffic")
        else:
            rayservice.draft.hold(kinds.HTTP_ROUTE, route_name(rayservice))
    for kind in (kinds.GATEWAY, kinds.HTTP_ROUTE):
        rayservice.draft.drop_unwanted(kind, "the spec no longer asks for it")


def not_ready(rayservice: RayService) -> Wait | None:
    gateway, route = _gateway(rayservice), rayservice.sync.children.get(kinds.HTTP_ROUTE, route_name(rayservice))
    if not gateway or not gateway.true_condition("Accepted") or not gateway.true_condition("Programmed"):
        return Wait(Cause.UPDATING, f"Waiting for Gateway {_reference(rayservice).name} to be accepted and programmed")
    wanted = {s.ray_cluster_name: s.traffic_routed_percent for s in (rayservice.active, rayservice.pending)}
    if not route or traffic.weights(route) != wanted or not _is_accepted(route):
        message = f"Waiting for HTTPRoute {route_name(rayservice)} to be accepted with its present weights"
        return Wait(Cause.UPDATING, message).because(_refusal(route) if route else None)
    return None


def _reference(rayservice: RayService) -> GatewayReference:
    given = rayservice.incremental.gateway_ref if rayservice.incremental else None
    reference = given or GatewayReference(name=f"{rayservice.name}-gateway")
    return reference.model_copy(update={"namespace": reference.namespace or rayservice.sync.meta.namespace})


def _gateway(rayservice: RayService) -> Object | None:
    reference, sync = _reference(rayservice), rayservice.sync
    if not (rayservice.incremental and rayservice.incremental.gateway_ref):
        return sync.children.get(kinds.GATEWAY, reference.name)
    found = sync.facts.ask(Get(kinds.GATEWAY, reference.namespace, reference.name))
    return Object.model_validate(found) if found else None


def _missing(reference: GatewayReference) -> Wait:
    return Wait(
        Cause.NOT_FOUND, f"Gateway {reference.namespace}/{reference.name}, which gatewayRef names, does not exist"
    )


def _refusal(route: Object) -> Wait | None:
    """Why the Gateway does not take the route, as when it allows none from this namespace."""
    for parent in mappings(route.status.get("parents")):
        for condition in mappings(parent.get("conditions")):
            if condition.get("type") == "Accepted" and condition.get("status") == "False":
                return Wait(Cause.CHILD_FORBIDDEN, f"{condition.get('reason')}: {condition.get('message')}")
    return None


def _is_accepted(route: Object) -> bool:
    for parent in mappings(route.status.get("parents")):
        true_now = [
            condition.get("type")
            for condition in mappings(parent.get("conditions"))
            if condition.get("status") == "True"
            and condition.get("observedGeneration") in (None, route.metadata.generation)
        ]
        if "Accepted" in true_now and "ResolvedRefs" in true_now:
            return True
    return False


def route_name(rayservice: RayService) -> str:
    return f"{rayservice.name}-httproute"


def _backends(rayservice: RayService) -> list[Json]:
    """In the form that the API server stores, since the list of rules is replaced whole."""
    if not rayservice.active.ray_cluster_name:
        return []
    backends = []
    for serving in (rayservice.active, rayservice.pending):
        cluster = rayservice.cluster_of(serving)
        ports = list(services.serve_ports(cluster.cluster).values()) if cluster else []
        if not ports:
            continue
        backend = {
            "group": "",
            "kind": "Service",
            "name": child_names.serve_service(serving.ray_cluster_name),
            "namespace": rayservice.sync.meta.namespace,
            "port": ports[0],
            "weight": serving.traffic_routed_percent,
        }
        backends.append(backend)
    return backends


def _route(rayservice: RayService, backends: list[Json]) -> Json:
    parent = _reference(rayservice).as_json()
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    return kinds.HTTP_ROUTE.new(route_name(rayservice), spec={"parentRefs": [parent], "rules": [rule]})
