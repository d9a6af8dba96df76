"""The Services in front of the active cluster, and what stands behind them."""

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster import child_names, services
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, present
from metaray.protocol.objects import Object, mappings
from metaray.reconcile.facts import List


def serve_service_name(rayservice: RayService) -> str:
    return dig(rayservice.spec.serve_service, "metadata", "name") or child_names.serve_service(rayservice.name)


def selected_cluster(rayservice: RayService) -> str:
    service = rayservice.sync.children.get(kinds.SERVICE, child_names.head_service(rayservice.name))
    return _cluster_of(service) if service else ""


def leads_to(rayservice: RayService, cluster: str) -> bool:
    """Whether a live Service or route of ours still sends traffic to a cluster."""
    sync = rayservice.sync
    for name in {child_names.head_service(rayservice.name), serve_service_name(rayservice)}:
        service = sync.get_object(kinds.SERVICE, name) or sync.children.get(kinds.SERVICE, name)
        if service and _cluster_of(service) == cluster:
            return True
    return any(weights(route).get(cluster) for route in sync.children.of(kinds.HTTP_ROUTE).values())


def weights(route: Object) -> dict[str, int]:
    backends = [backend for rule in mappings(route.spec.get("rules")) for backend in mappings(rule.get("backendRefs"))]
    return {
        str(b.get("name")).removesuffix(child_names.serve_service("")): b["weight"]
        for b in backends
        if isinstance(b.get("weight"), int)
    }


def ports(rayservice: RayService, cluster: ObservedCluster) -> list[Json]:
    """The head's `serve` ports. A port of the user's replaces the one of its name, or all if the head has none."""
    written = dig(rayservice.spec.serve_service, "spec", "ports") or []
    own = [] if rayservice.incremental else written
    by_name = {port.get("name"): port for port in own}
    found = [
        by_name.get(name, {"name": name, "port": port}) for name, port in services.serve_ports(cluster.cluster).items()
    ]
    return services.distinct_ports(found or own)


def cannot_answer(rayservice: RayService, cluster: ObservedCluster) -> Wait | None:
    """Why a Service that selected this cluster would have no endpoint."""
    if not ports(rayservice, cluster):
        return Wait(Cause.PORT_MISSING, "The head declares no port named serve. Add one, or give serveService a port")
    pods = rayservice.sync.list_pods({labels.CLUSTER: cluster.name, labels.SERVE: "true"})
    if any(pod.is_ready and pod.is_alive for pod in pods):
        return None
    return Wait(Cause.DEPLOYING, f"Waiting for a pod of RayCluster {cluster.name} to answer on its serve port")


def want_services(rayservice: RayService, cluster: ObservedCluster) -> None:
    sync, draft, reason = rayservice.sync, rayservice.draft, f"RayCluster {cluster.name} serves"
    services.want_service(
        sync, draft, services.owners_head_service(cluster.cluster, "RayService", rayservice.name), reason
    )
    has_serve_service = sync.children.has(kinds.SERVICE, serve_service_name(rayservice))
    if has_serve_service or (not rayservice.incremental and ports(rayservice, cluster)):
        services.want_service(sync, draft, _serve_service(rayservice, cluster), reason)
    if has_serve_service or rayservice.incremental:
        draft.drop_unwanted(kinds.SERVICE, "the serve Service has another name now")


def has_arrived(rayservice: RayService) -> bool:
    """Whether every request goes to the active cluster. Kubernetes moves the endpoints a moment after the selector."""
    pods = rayservice.sync.list_metadata(kinds.POD, {labels.CLUSTER: rayservice.active.ray_cluster_name})
    found = endpoints(rayservice)
    return bool(found) and found <= {pod.uid for pod in pods}


def endpoints(rayservice: RayService) -> set[str]:
    """The UIDs of the pods that are ready behind the Services that take the requests."""
    if rayservice.incremental:
        clusters = (rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name)
        names = [child_names.serve_service(cluster) for cluster in clusters if cluster]
    else:
        names = [serve_service_name(rayservice)]
    sync, ready = rayservice.sync, set()
    for name in names:
        slices = sync.facts.ask(List(kinds.ENDPOINT_SLICE, sync.meta.namespace, f"kubernetes.io/service-name={name}"))
        for endpoint_slice in slices:
            for endpoint in endpoint_slice.get("endpoints") or []:
                if dig(endpoint, "conditions", "ready") is not False:
                    ready.add(dig(endpoint, "targetRef", "uid"))
    return ready


def _cluster_of(service: Object) -> str:
    return str(dig(service.spec, "selector", labels.CLUSTER) or "")


def _serve_service(rayservice: RayService, cluster: ObservedCluster) -> Json:
    base = rayservice.spec.serve_service or {}
    exposed, annotations = ({}, {}) if dig(base, "spec", "type") else services.exposure(cluster.cluster)
    annotations = annotations | (dig(base, "metadata", "annotations") or {}) | services.name_hash(base)
    spec = {
        **exposed,
        **present(**base.get("spec", {})),
        "selector": {labels.CLUSTER: cluster.name, labels.SERVE: "true"},
        "ports": ports(rayservice, cluster),
    }
    label_set = (
        (dig(base, "metadata", "labels") or {}) | rayservice.child_labels | {labels.SERVE: f"{rayservice.name}-serve"}
    )
    return kinds.SERVICE.new(serve_service_name(rayservice), label_set, annotations, spec=spec)
