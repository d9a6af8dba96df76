"""The changes to users' specs that a move between the operators needs, as JSON patches."""

from dataclasses import dataclass

from metaray.api.raycluster import RayClusterSpec
from metaray.clients.blocking import Api
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.ray_auth import MODE, TOKEN, RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels, names
from metaray.kube.containers import named
from metaray.kube.json import Json, dig
from metaray.reconcile.sync import read_spec
from metaray.settings import Settings
from metaray.view.owner_tree import Resource

_CLUSTER_SPEC = {"RayCluster": (), "RayJob": ("rayClusterSpec",), "RayService": ("rayClusterConfig",)}


@dataclass(frozen=True)
class _Defaulted:
    """A cluster's spec that leaves the token to the operator's default."""

    parent: Resource
    path: tuple[str, ...]
    cluster: Cluster
    live: RayAuth | None
    """How its running head authenticates."""

    def with_values(self, options: Json, **more: object) -> list[Json]:
        values = {"authOptions": (dig(self.parent.json, *self.path, "authOptions") or {}) | options, **more}
        return [{"op": "add", "path": f"/{'/'.join(self.path)}/{key}", "value": value} for key, value in values.items()]


def keep_auth_off(api: Api, parent: Resource) -> list[Json]:
    """For a cluster that runs without a token, and whose later pods would get one from us."""
    found = _defaulted(api, parent)
    if not found or not found.live or found.live.has_token:
        return []
    would_get_one = auth_options.planned_auth(found.cluster).has_token
    is_kuberays = any(resource.unclaimed for resource in (parent, *parent.descendants()))
    if would_get_one and is_kuberays:
        return found.with_values({"mode": "disabled"})
    return []


def keep_auth_on(api: Api, parent: Resource) -> list[Json]:
    """For a cluster that has our default token, of which KubeRay would not know."""
    found = _defaulted(api, parent)
    if not found:
        return []
    auth = found.live or auth_options.planned_auth(found.cluster)
    if not named(auth.env, MODE) or not auth.has_token:
        return []
    options = {"mode": "token"}
    secret = dig(named(auth.env, TOKEN), "valueFrom", "secretKeyRef", "name")
    if secret and parent.kind is kinds.RAY_CLUSTER and secret != names.tail(parent.meta.name):
        options["secretName"] = secret
    release = found.cluster.spec.ray_version or str(found.cluster.release or auth_options.SUPPORTED_FROM)
    return found.with_values(options, rayVersion=release)


def job_template_for(parent: Resource, *, wants_flat: bool) -> list[Json]:
    """KubeRay 1.7 reads only the flat form, and 1.8 only `{metadata, spec}`."""
    template = dig(parent.json, "spec", "jobTemplate")
    if parent.kind is not kinds.RAY_CRON_JOB or not template:
        return []
    is_flat = "spec" not in template
    if is_flat == wants_flat:
        return []
    value = template["spec"] if wants_flat else {"spec": template}
    return [{"op": "replace", "path": "/spec/jobTemplate", "value": value}]


def _defaulted(api: Api, parent: Resource) -> _Defaulted | None:
    if parent.kind.name not in _CLUSTER_SPEC:
        return None
    path = ("spec", *_CLUSTER_SPEC[parent.kind.name])
    spec = read_spec(RayClusterSpec, dig(parent.json, *path) or {}, {}).model
    if not spec or not spec.head_group_spec.containers:
        return None
    cluster = Cluster(parent.meta, spec, Settings())
    if not auth_options.is_left_to_default(cluster):
        return None
    head = _live_head(api, parent)
    return _Defaulted(parent, path, cluster, auth_options.of_live_pod(cluster, head) if head else None)


def _live_head(api: Api, parent: Resource) -> Json | None:
    for resource in parent.descendants():
        if resource.kind is not kinds.POD or resource.meta.labels.get(labels.NODE_TYPE) != "head":
            continue
        if pod := api.get(kinds.POD, resource.meta.namespace, resource.meta.name):
            return pod
    return None
