"""The Services in front of the active cluster, and what stands behind them."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster import child_names, services
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import service_ports
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import kinds, labels
from metaray.kube.json import Json, compact, dig, present
from metaray.protocol.objects import Object, mappings
from metaray.reconcile.facts import List

PROPAGATION = timedelta(seconds=3)
"""The time that every node is given to follow a change of the endpoints."""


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


def cannot_answer(rayservice: RayService, cluster: ObservedCluster) -> Wait | None:
    """Why a Service that selected this cluster would have no endpoint."""
    pods = rayservice.sync.list_pods({labels.CLUSTER: cluster.name, labels.SERVE: "true"})
    if any(pod.is_ready and pod.is_alive for pod in pods):
        return None
    message = f"Waiting for a pod of RayCluster {cluster.name} to answer on its serve port"
    if rayservice.spec.exclude_head_pod_from_serve_svc:
        message += ". With excludeHeadPodFromServeSvc, that has to be a worker that holds a replica"
    return Wait(Cause.DEPLOYING, message)


def want_services(rayservice: RayService, cluster: ObservedCluster) -> None:
    sync, draft, reason = rayservice.sync, rayservice.draft, f"RayCluster {cluster.name} serves"
    services.want_service(
        sync, draft, services.owners_head_service(cluster.cluster, "RayService", rayservice.name), reason
    )
    has_serve_service = sync.children.has(kinds.SERVICE, serve_service_name(rayservice))
    service = _serve_service(rayservice, cluster)
    if service["spec"]["ports"] and (has_serve_service or not rayservice.incremental):
        services.want_service(sync, draft, service, reason)
        if flaw := next(service_ports.flaws(rayservice.spec), None):
            rayservice.active_trouble = rayservice.active_trouble or Wait(Cause.INVALID_SPEC, str(flaw))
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
    observed = rayservice.sync.children.get(kinds.SERVICE, serve_service_name(rayservice))
    earlier = observed.metadata.annotations.get(labels.OFFERED_PORTS, "") if observed else ""
    offered = service_ports.offered(rayservice.spec, cluster.cluster, earlier)
    annotations[labels.OFFERED_PORTS] = compact(offered)
    spec = {
        **exposed,
        **present(**base.get("spec", {})),
        "selector": {labels.CLUSTER: cluster.name, labels.SERVE: "true"},
        "ports": service_ports.of(rayservice.spec, cluster.cluster, offered),
    }
    label_set = (
        (dig(base, "metadata", "labels") or {}) | rayservice.child_labels | {labels.SERVE: f"{rayservice.name}-serve"}
    )
    return kinds.SERVICE.new(serve_service_name(rayservice), label_set, annotations, spec=spec)
