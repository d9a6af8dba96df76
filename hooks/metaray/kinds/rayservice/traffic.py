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
    own = [] if rayservice.incremental else dig(rayservice.spec.serve_service, "spec", "ports") or []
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
    if (not rayservice.incremental and ports(rayservice, cluster)) or sync.children.has(
        kinds.SERVICE, serve_service_name(rayservice)
    ):
        services.want_service(sync, draft, _serve_service(rayservice, cluster), reason)
    if rayservice.incremental or sync.children.has(kinds.SERVICE, serve_service_name(rayservice)):
        draft.drop_unwanted(kinds.SERVICE, "the serve Service has another name now")


def count_endpoints(rayservice: RayService) -> int:
    clusters = filter(None, (rayservice.active.ray_cluster_name, rayservice.pending.ray_cluster_name))
    names = (
        [child_names.serve_service(name) for name in clusters]
        if rayservice.incremental
        else [serve_service_name(rayservice)]
    )
    namespace, ask = rayservice.sync.meta.namespace, rayservice.sync.facts.ask
    slices = [
        s for name in names for s in ask(List(kinds.ENDPOINT_SLICE, namespace, f"kubernetes.io/service-name={name}"))
    ]
    endpoints = [endpoint for entry in slices for endpoint in entry.get("endpoints") or []]
    return len({dig(e, "targetRef", "uid") for e in endpoints if dig(e, "conditions", "ready") is not False})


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
