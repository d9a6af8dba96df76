"""The changes to users' specs that a move between the operators needs, as JSON patches."""

from dataclasses import dataclass

from metaray.api.raycluster import RayClusterSpec
from metaray.clients.blocking import Api
from metaray.kinds.raycluster.features import auth_options
from metaray.kinds.raycluster.ray_auth import MODE, TOKEN, RayAuth
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels, names
from metaray.kube.containers import named
from metaray.kube.json import Json, dig, present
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
    if found and found.live and not found.live.has_token and auth_options.planned_auth(found.cluster).has_token:
        is_kuberays = any(resource.unclaimed for resource in (parent, *parent.descendants()))
        return found.with_values({"mode": "disabled"}) if is_kuberays else []
    return []


def keep_auth_on(api: Api, parent: Resource) -> list[Json]:
    """For a cluster that has our default token, of which KubeRay would not know."""
    found = _defaulted(api, parent)
    auth = (found.live or auth_options.planned_auth(found.cluster)) if found else None
    if not found or not auth or not named(auth.env, MODE) or not auth.has_token:
        return []
    secret = dig(named(auth.env, TOKEN), "valueFrom", "secretKeyRef", "name")
    is_unusual = parent.kind is kinds.RAY_CLUSTER and secret != names.tail(parent.meta.name)
    release = found.cluster.spec.ray_version or str(found.cluster.release or auth_options.SUPPORTED_FROM)
    return found.with_values(present(mode="token", secretName=secret if is_unusual else None), rayVersion=release)


def job_template_for(parent: Resource, *, wants_flat: bool) -> list[Json]:
    """KubeRay 1.7 reads only the flat form, and 1.8 only `{metadata, spec}`."""
    template = dig(parent.json, "spec", "jobTemplate") if parent.kind is kinds.RAY_CRON_JOB else None
    if not template or wants_flat == ("spec" not in template):
        return []
    value = template["spec"] if wants_flat else {"spec": template}
    return [{"op": "replace", "path": "/spec/jobTemplate", "value": value}]


def _defaulted(api: Api, parent: Resource) -> _Defaulted | None:
    if parent.kind.name not in _CLUSTER_SPEC:
        return None
    path = ("spec", *_CLUSTER_SPEC[parent.kind.name])
    spec = read_spec(RayClusterSpec, dig(parent.json, *path) or {}, {}).model
    cluster = Cluster(parent.meta, spec, Settings()) if spec and spec.head_group_spec.containers else None
    if not cluster or not auth_options.is_left_to_default(cluster):
        return None
    heads = (r for r in parent.descendants() if r.kind is kinds.POD and r.meta.labels.get(labels.NODE_TYPE) == "head")
    pod = next(filter(None, (api.get(kinds.POD, head.meta.namespace, head.meta.name) for head in heads)), None)
    return _Defaulted(parent, path, cluster, auth_options.of_live_pod(cluster, pod) if pod else None)
