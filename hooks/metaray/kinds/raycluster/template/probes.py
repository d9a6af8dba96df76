"""The probes of the Ray container."""

from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster import ray_ports
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kinds.raycluster.raycluster import HTTP, HTTP_PORT, Cluster, proxy_ports
from metaray.kube.containers import named
from metaray.kube.json import Json, compact
from metaray.protocol.objects import Meta

_ONE_ROUTE_FROM = RayRelease(2, 53)
_WITHOUT_WGET = (  # for a slim image. The last argument is the URL
    "command -v wget >/dev/null || wget() { python -c "
    "'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())' \"${!#}\"; }; "
)
_PROXY_HEALTH = "-/healthz"
_STARTUP_SECONDS = 630  # as long as KubeRay's liveness probe lets Ray take


def configure(cluster: Cluster, group: GroupSpec, ray: Json) -> None:
    if not cluster.settings.enable_probes_injection:
        return
    health = _health(cluster, group) | {"timeoutSeconds": 5 if group.is_head else 2}
    readiness = health | {"periodSeconds": 5, "failureThreshold": 10}
    if cluster.workers_have_proxies and not group.is_head:
        proxy = _wget(proxy_port(cluster.meta, group.ray_container), _PROXY_HEALTH, 10)
        readiness = _exec(_raylet(group), proxy) | {"timeoutSeconds": 2, "periodSeconds": 2, "failureThreshold": 1}
    if gets_our_startup_probe(cluster, group):
        # The kubelet runs the readiness probe as soon as this one passes, so no delay has to be guessed.
        ray["startupProbe"] = health | {"periodSeconds": 1, "failureThreshold": _STARTUP_SECONDS}
    if "startupProbe" not in ray:
        readiness["initialDelaySeconds"] = 10
    ray.setdefault("livenessProbe", health | {"periodSeconds": 5, "failureThreshold": 120})
    ray.setdefault("readinessProbe", readiness)


def gets_our_startup_probe(cluster: Cluster, group: GroupSpec) -> bool:
    has_its_own = "startupProbe" in group.ray_container or "livenessProbe" in group.ray_container
    return cluster.settings.enable_probes_injection and not has_its_own


def asks_the_proxy(cluster: Cluster, group: GroupSpec) -> bool:
    """Whether a worker's readiness probe, ours or the user's, needs a Serve proxy in its pod."""
    if own := group.ray_container.get("readinessProbe"):
        return cluster.origin == "RayService" and _PROXY_HEALTH in compact(own)
    return cluster.workers_have_proxies and cluster.settings.enable_probes_injection


def proxy_port(cluster: Meta, ray: Json) -> int:
    """That of Serve's HTTP proxy in a Ray container."""
    declared = named(ray.get("ports") or [], HTTP) or {}
    return proxy_ports(cluster).get(HTTP) or int(declared.get("containerPort", HTTP_PORT))


def _health(cluster: Cluster, group: GroupSpec) -> Json:
    if cluster.declares(_ONE_ROUTE_FROM):
        return {"httpGet": {"path": "/api/healthz", "port": _agent_port(group)}}
    has_dashboard = group.is_head and group.ray_start_params.get("include-dashboard", "").lower() != "false"
    gcs = [_wget(cluster.dashboard_port, "api/gcs_healthz", 10)] if has_dashboard else []
    return _exec(_raylet(group), *gcs)


def _agent_port(group: GroupSpec) -> int:
    return ray_ports.of(group, ray_ports.AGENT)


def _raylet(group: GroupSpec) -> str:
    return _wget(_agent_port(group), "api/local_raylet_healthz", 2)


def _wget(port: int, path: str, seconds: int) -> str:
    return f"wget --tries 1 -T {seconds} -q -O- http://localhost:{port}/{path} | grep success"


def _exec(*checks: str) -> Json:
    return {"exec": {"command": ["bash", "-c", _WITHOUT_WGET + " && ".join(checks)]}}
