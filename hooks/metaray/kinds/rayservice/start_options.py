"""The part of a Serve config that Serve reads only when it starts. A change of it needs a new cluster."""

from metaray.api.base import Problem
from metaray.api.rayservice import RayServiceSpec
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.raycluster.raycluster import HTTP
from metaray.kinds.rayservice import ports, serve_config
from metaray.kube import labels
from metaray.kube.json import Json, compact, digest, pick
from metaray.reconcile.sync import Sync

_DEFAULTS: Json = {
    "http_options": {"host": "0.0.0.0", "keep_alive_timeout_s": 90},
    "grpc_options": {"enable_reflection": True},
    "controller_options": {},
    "tracing_config": {},
}


def of_new_cluster(spec: RayServiceSpec) -> dict[str, str]:
    """The annotations that say how Serve will start."""
    return {labels.SERVE_OPTIONS: _hash(spec), labels.SERVE_PORTS: compact(ports.named(spec))}


def of_running_cluster(sync: Sync, spec: RayServiceSpec, cluster: ObservedCluster) -> dict[str, str]:
    """The same, for one that may be older than they are, or whose Serve has started again with another config.

    Ray's word on the ports counts, since it keeps those of its first config. No Service gains a port by it.
    """
    stamps = {labels.SERVE_OPTIONS: cluster.cluster.meta.annotations.get(labels.SERVE_OPTIONS) or _hash(spec)}
    reply = dashboard.Dashboard(sync, cluster.name).serve_applications() if cluster.ray_is_ready(sync) else None
    if reply and reply.code == 200:
        known = cluster.cluster.proxy_ports or pick(ports.named(spec), HTTP)
        stamps[labels.SERVE_PORTS] = compact(known | pick(ports.written(reply.body), *known))
    return stamps


def fit(spec: RayServiceSpec, cluster: ObservedCluster) -> bool:
    """A config that cannot be read changes none of them."""
    stamp = cluster.cluster.meta.annotations.get(labels.SERVE_OPTIONS)
    return not stamp or stamp == _hash(spec) or isinstance(serve_config.read(spec.serve_config_v2), Problem)


def why_not_in_effect(spec: RayServiceSpec, cluster: ObservedCluster) -> str:
    named = ports.named(spec)
    for name, port in cluster.cluster.proxy_ports.items():
        if named.get(name, port) != port:
            return f"Serve listens on port {port} of RayCluster {cluster.name}. Port {named[name]} needs a new cluster"
    if not fit(spec, cluster):
        return f"Serve has started on RayCluster {cluster.name} with other options. The new ones need a new cluster"
    return ""


def _hash(spec: RayServiceSpec) -> str:
    """Clusters store it. To spell out a default does not change it."""
    read = serve_config.read(spec.serve_config_v2)
    config = {} if isinstance(read, Problem) else read
    sections = {section: _chosen(section, config.get(section)) for section in _DEFAULTS}
    if not ports.has_grpc(config):
        sections["grpc_options"] = {}
    return digest([sections, ports.named(spec), config.get("proxy_location") or "EveryNode"])


def _chosen(section: str, options: object) -> Json:
    every = options.items() if isinstance(options, dict) else ()
    return {
        key: value
        for key, value in every
        if key != "port" and value not in (None, "", [], {}, _DEFAULTS[section].get(key))
    }
