"""The head Service, the workers' headless Service and the serve Service."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.kinds.raycluster import child_names, ray_ports
from metaray.kinds.raycluster.raycluster import HTTP, HTTP_PORT, Cluster
from metaray.kube import kinds, labels, names
from metaray.kube.json import Json, dig, digest, pick, present
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_SERVE_ANNOTATION = "ray.io/enable-serve-service"
_PARAMETERS = {
    "client": ray_ports.CLIENT,
    "dashboard": ray_ports.DASHBOARD,
    "gcs-server": ray_ports.GCS,
    "metrics": ray_ports.METRICS,
}
HEADLESS = {"clusterIP": "None", "publishNotReadyAddresses": True}


def is_rays_port(name: str) -> bool:
    return name in _PARAMETERS or _is_serves(name)


def _is_serves(name: str) -> bool:
    return name == HTTP or name.startswith(f"{HTTP}-")


def head_ports(cluster: Cluster) -> dict[str, int]:
    declared = {
        port.get("name") or f"{port['containerPort']}-port": port["containerPort"]
        for port in cluster.head.ray_container.get("ports", [])
    }
    usual = {name: ray_ports.from_outside(cluster.head, parameter) for name, parameter in _PARAMETERS.items()}
    ports = pick(usual, "metrics") | (declared or usual | {HTTP: HTTP_PORT} | cluster.proxy_ports)
    return dict(sorted((ports | pick(cluster.proxy_ports, *ports)).items()))


def declared_serve_ports(cluster: Cluster) -> dict[str, int]:
    """Those of the head's Service."""
    return {name: port for name, port in head_ports(cluster).items() if _is_serves(name)}


def serve_ports(cluster: Cluster) -> dict[str, int]:
    """Those, and the ones that only the Serve config names."""
    declared = declared_serve_ports(cluster)
    others = {name: port for name, port in cluster.proxy_ports.items() if port not in declared.values()}
    return dict(sorted((declared | others).items()))


def head_service(cluster: Cluster, live_head_labels: dict[str, str] | None = None) -> Json:
    """The head Service. It selects the running head, whose labels may be older than the spec's."""
    selector = _head_selector(cluster, live_head_labels)
    base = cluster.head.head_service or {}
    spec = {**present(type=cluster.head.service_type), **present(**base.get("spec", {})), "selector": selector}
    generated = [{"name": name, "port": port, "appProtocol": "tcp"} for name, port in head_ports(cluster).items()]
    spec["ports"] = distinct_ports([*spec.get("ports", []), *generated])
    is_plain = cluster.head.head_service is None and spec.get("type", "ClusterIP") == "ClusterIP"
    if is_plain and not cluster.settings.enable_ray_head_cluster_ip_service:
        spec |= HEADLESS
    return kinds.SERVICE.new(
        cluster.head_service_name,
        (dig(base, "metadata", "labels") or {}) | selector,
        _head_annotations(cluster) | name_hash(base),
        spec=spec,
    )


def _head_selector(cluster: Cluster, live_head_labels: dict[str, str] | None) -> dict[str, str]:
    """The user may give the head's pod other values for all of these but the cluster and the node's type."""
    in_spec = (dig(cluster.head.template, "metadata", "labels") or {}) | cluster.head.labels
    on_pod = live_head_labels or in_spec
    selector = cluster.node_labels("head")
    for key in selector:
        if key in on_pod and key not in (labels.CLUSTER, labels.NODE_TYPE):
            selector[key] = on_pod[key]
    return selector


def name_hash(base: Json) -> dict[str, str]:
    """The annotation by which we know a Service whose name the user chose, once the spec has another."""
    name = dig(base, "metadata", "name")
    return {labels.NAME_HASH: digest(name)} if name else {}


def exposure(cluster: Cluster) -> tuple[Json, dict[str, str]]:
    """The spec and annotations of another Service that takes `serviceType`. They may be all that keeps it private."""
    if cluster.head.service_type in ("", "ClusterIP"):
        return present(type=cluster.head.service_type), {}
    spec = {"type": cluster.head.service_type}
    if cluster.head.service_type == "LoadBalancer":
        spec |= pick(dig(cluster.head.head_service, "spec") or {}, "loadBalancerSourceRanges", "loadBalancerClass")
    return spec, _head_annotations(cluster)


def owners_head_service(cluster: Cluster, kind: str, owner: str) -> Json:
    """`<owner>-head-svc`: a name for the head that lasts from one of an owner's clusters to the next."""
    spec = dict(head_service(cluster)["spec"])
    for allocated in ("clusterIPs", "loadBalancerIP", "externalIPs", "healthCheckNodePort"):  # the cluster's has them
        spec.pop(allocated, None)
    if spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
    spec["ports"] = [{key: value for key, value in port.items() if key != "nodePort"} for port in spec["ports"]]
    label_set = labels.origin(kind, owner) | {labels.NODE_TYPE: "head", labels.IDENTIFIER: f"{owner}-head"}
    written = dig(cluster.head.head_service, "metadata", "labels") or {}
    return kinds.SERVICE.new(
        child_names.head_service(owner), written | label_set, _head_annotations(cluster), spec=spec
    )


def distinct_ports(ports: list[Json]) -> list[Json]:
    """The first port of each name and number. Metacontroller merges ports by number, and garbles two of one.

    A zero `targetPort`, which typed clients write, is left out since the API server would replace it.
    """
    kept: list[Json] = []
    for port in ports:
        if not any(other["port"] == port["port"] or other.get("name") == port.get("name") for other in kept):
            kept.append({key: value for key, value in port.items() if value not in (0, "")})
    return kept


def want_service(sync: Sync, draft: Draft, service: Json, reason: str, *, unless_taken: bool = False) -> None:
    """Wants a Service, and replaces it where it cannot be changed in place."""
    observed = sync.children.get(kinds.SERVICE, service["metadata"]["name"])
    if observed and _needs_another_ip(observed.spec, service["spec"]):
        draft.drop(kinds.SERVICE, observed.metadata, "its cluster IP cannot be changed in place")
    elif unless_taken:
        draft.provide(service, reason)
    else:
        draft.want(service, reason)


def _needs_another_ip(observed: Json, wanted: Json) -> bool:
    present_ip, wanted_ip = observed.get("clusterIP"), wanted.get("clusterIP")
    if not present_ip:
        return False
    if wanted_ip:
        return bool(wanted_ip != present_ip)
    return bool(present_ip == "None")


def want_all(
    sync: Sync, draft: Draft, cluster: Cluster, live_head_labels: dict[str, str] | None, *, leads_to_unready_head: bool
) -> None:
    to_the_head = head_service(cluster, live_head_labels)
    if leads_to_unready_head:  # or a sidecar would cut Ray off from its workers, and from us
        to_the_head["spec"]["publishNotReadyAddresses"] = True
    want_service(sync, draft, to_the_head, "it leads to the head")
    if any(group.num_of_hosts > 1 for group in cluster.spec.worker_group_specs):
        spec = {**HEADLESS, "selector": {labels.CLUSTER: cluster.name, labels.NODE_TYPE: "worker"}}
        service = kinds.SERVICE.new(
            child_names.headless_service(cluster.name), {"ray.io/headless-worker-svc": cluster.name}, spec=spec
        )
        draft.want(service, "a group has several hosts")
    if _wants_serve_service(cluster):
        draft.provide(_serve_service(cluster), f"{_SERVE_ANNOTATION} is set")
    elif cluster.has_true_annotation(labels.OWN_SERVE_SERVICE) and serve_ports(cluster):
        draft.want(_serve_service(cluster), "a route leads to it")
    elif cluster.origin == "RayService":  # KubeRay makes it without an annotation
        draft.hold(kinds.SERVICE, child_names.serve_service(cluster.name))
    draft.drop_unwanted(kinds.SERVICE, "the spec no longer asks for it")


def problems(cluster: Cluster) -> Iterator[Problem]:
    name = dig(cluster.head.head_service, "metadata", "name")
    if name and not names.is_dns_1123(name):
        yield Problem(("headGroupSpec", "headService", "metadata", "name"), "must be a DNS label")
    types = {
        ("serviceType",): cluster.head.service_type,
        ("headService", "spec", "type"): dig(cluster.head.head_service, "spec", "type"),
    }
    for field, type in types.items():
        if type == "ExternalName":
            yield Problem(("headGroupSpec", *field), "cannot be ExternalName, which would not lead to the head")
    if _wants_serve_service(cluster) and not serve_ports(cluster):
        path = ("headGroupSpec", "template", "spec", "containers", 0, "ports")
        yield Problem(path, f"must include one named serve for the annotation {_SERVE_ANNOTATION}")


def _head_annotations(cluster: Cluster) -> dict[str, str]:
    return (dig(cluster.head.head_service, "metadata", "annotations") or {}) | cluster.spec.head_service_annotations


def _wants_serve_service(cluster: Cluster) -> bool:
    return cluster.meta.annotations.get(_SERVE_ANNOTATION) == "true"


def _serve_service(cluster: Cluster) -> Json:
    ports = distinct_ports([{"name": name, "port": port} for name, port in serve_ports(cluster).items()])
    selector = {labels.CLUSTER: cluster.name}
    if cluster.origin == "RayService":
        selector[labels.SERVE] = "true"
    exposed, annotations = exposure(cluster)
    spec = {**exposed, "selector": selector, "ports": ports}
    label_set = labels.origin("RayCluster", cluster.name) | {labels.SERVE: f"{cluster.name}-serve"}
    return kinds.SERVICE.new(child_names.serve_service(cluster.name), label_set, annotations, spec=spec)
