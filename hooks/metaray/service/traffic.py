"""The Services in front of the active cluster, and what stands behind them."""

from metaray.cluster import services
from metaray.cluster.dashboard import Running
from metaray.decision.facts import List
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, present
from metaray.protocol.objects import Object, mappings
from metaray.service.rollout import Rollout


def serve_service_name(rollout: Rollout) -> str:
    return dig(rollout.spec.serve_service, "metadata", "name") or f"{rollout.name}-serve-svc"


def selected_cluster(rollout: Rollout) -> str:
    service = rollout.sync.children.get(kinds.SERVICE, f"{rollout.name}-head-svc")
    return _cluster_of(service) if service else ""


def leads_to(rollout: Rollout, cluster: str) -> bool:
    """Whether a live Service or route of ours still sends traffic to a cluster."""
    sync = rollout.sync
    for name in {f"{rollout.name}-head-svc", serve_service_name(rollout)}:
        service = sync.get_object(kinds.SERVICE, name) or sync.children.get(kinds.SERVICE, name)
        if service and _cluster_of(service) == cluster:
            return True
    return any(weights(route).get(cluster) for route in sync.children.of(kinds.HTTP_ROUTE).values())


def weights(route: Object) -> dict[str, int]:
    backends = [backend for rule in mappings(route.spec.get("rules")) for backend in mappings(rule.get("backendRefs"))]
    return {
        str(b.get("name")).removesuffix("-serve-svc"): b["weight"] for b in backends if isinstance(b.get("weight"), int)
    }


def ports(rollout: Rollout, cluster: Running) -> list[Json]:
    """The head's `serve` ports. A port of the user's replaces the one of its name, or all if the head has none."""
    own = [] if rollout.incremental else dig(rollout.spec.serve_service, "spec", "ports") or []
    by_name = {port.get("name"): port for port in own}
    found = [
        by_name.get(name, {"name": name, "port": port}) for name, port in services.serve_ports(cluster.cluster).items()
    ]
    return services.distinct_ports(found or own)


def cannot_answer(rollout: Rollout, cluster: Running) -> str | None:
    """Why a Service that selected this cluster would have no endpoint."""
    if not ports(rollout, cluster):
        return "The head declares no port named serve. Add one, or give serveService a port"
    pods = rollout.sync.list_pods({labels.CLUSTER: cluster.name, labels.SERVE: "true"})
    if rollout.sync.facts.offline or any(pod.is_ready and pod.is_alive for pod in pods):
        return None
    return f"Waiting for a pod of RayCluster {cluster.name} to answer on its serve port"


def want_services(rollout: Rollout, cluster: Running) -> None:
    sync, draft, reason = rollout.sync, rollout.draft, f"RayCluster {cluster.name} serves"
    services.want_service(
        sync, draft, services.owners_head_service(cluster.cluster, "RayService", rollout.name), reason
    )
    if (not rollout.incremental and ports(rollout, cluster)) or sync.children.has(
        kinds.SERVICE, serve_service_name(rollout)
    ):
        services.want_service(sync, draft, _serve_service(rollout, cluster), reason)
    if rollout.incremental or sync.children.has(kinds.SERVICE, serve_service_name(rollout)):
        draft.drop_unwanted(kinds.SERVICE, "the serve Service has another name now")


def count_endpoints(rollout: Rollout) -> int:
    clusters = filter(None, (rollout.active.ray_cluster_name, rollout.pending.ray_cluster_name))
    names = [f"{name}-serve-svc" for name in clusters] if rollout.incremental else [serve_service_name(rollout)]
    namespace, ask = rollout.sync.meta.namespace, rollout.sync.facts.ask
    slices = [
        s for name in names for s in ask(List(kinds.ENDPOINT_SLICE, namespace, f"kubernetes.io/service-name={name}"))
    ]
    endpoints = [endpoint for entry in slices for endpoint in entry.get("endpoints") or []]
    return len({dig(e, "targetRef", "uid") for e in endpoints if dig(e, "conditions", "ready") is not False})


def _cluster_of(service: Object) -> str:
    return str(dig(service.spec, "selector", labels.CLUSTER) or "")


def _serve_service(rollout: Rollout, cluster: Running) -> Json:
    base = rollout.spec.serve_service or {}
    spec = {
        **present(type=cluster.cluster.head.service_type),
        **present(**base.get("spec", {})),
        "selector": {labels.CLUSTER: cluster.name, labels.SERVE: "true"},
        "ports": ports(rollout, cluster),
    }
    marks = (dig(base, "metadata", "labels") or {}) | rollout.child_labels | {labels.SERVE: f"{rollout.name}-serve"}
    return kinds.SERVICE.new(serve_service_name(rollout), marks, dig(base, "metadata", "annotations"), spec=spec)
