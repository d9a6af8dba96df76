"""The ServiceAccount, Role and RoleBinding with which Ray's autoscaler changes its own cluster."""

from metaray.api.causes import Cause, Wait, most_pressing
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.base import Feature, RayPod
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, names, rbac
from metaray.kube.json import Json
from metaray.kube.wording import first_few
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_OF_PODS: list[Json] = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
    {"apiGroups": [""], "resources": ["pods/resize"], "verbs": ["patch"]},
]
_OF_CLUSTERS: Json = {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["get", "patch"]}
RULES = [*_OF_PODS, _OF_CLUSTERS]

_REASON = "the autoscaler needs it"
_NOT_YET = Wait(Cause.CREATING, "Waiting for the autoscaler's ServiceAccount, Role and RoleBinding")
_RECHECK_SECONDS = 2


def account(sync: Sync, cluster: Cluster) -> str:
    return cluster.head_account or _name(sync, cluster)


def configure(pod: RayPod) -> None:
    if pod.cluster.spec.enable_in_tree_autoscaling and pod.group.is_head:
        pod.spec["serviceAccountName"] = account(pod.sync, pod.cluster)


def provide(sync: Sync, draft: Draft, cluster: Cluster) -> Wait | None:
    if not cluster.spec.enable_in_tree_autoscaling:
        return None
    name = _name(sync, cluster)
    has_role = draft.provide(kinds.ROLE.new(name, cluster.labels, rules=_rules(cluster)), _REASON)
    for_account = _provide_account(sync, draft, cluster, name)
    for_binding = _bind(sync, draft, cluster, name) if has_role else _NOT_YET
    return most_pressing([for_account, for_binding])


def _name(sync: Sync, cluster: Cluster) -> str:
    """KubeRay's name, unless it has been shortened to that of another cluster's Role."""
    short, whole = child_names.autoscaler_rights(cluster.name)
    if sync.children.has(kinds.ROLE, whole):
        return whole
    if sync.children.has(kinds.ROLE, short):
        return short
    live = sync.get_object(kinds.ROLE, short)
    owner = live.metadata.controller if live else None
    is_anothers = owner and owner.kind == kinds.RAY_CLUSTER.name and owner.name != cluster.name
    return whole if is_anothers else short


def _rules(cluster: Cluster) -> list[Json]:
    idle = cluster.spec.idle_termination_options
    may_serve_others = len(cluster.name) >= names.TAIL  # running heads of several such clusters can share one Role
    own = _OF_CLUSTERS if may_serve_others else {**_OF_CLUSTERS, "resourceNames": [cluster.name]}
    rules = [*_OF_PODS, own]
    if idle and idle.policy == "Delete":
        rules.append(_deletion(cluster))
    return rules


def _deletion(cluster: Cluster) -> Json:
    return {**_OF_CLUSTERS, "resourceNames": [cluster.name], "verbs": ["delete"]}


def _provide_account(sync: Sync, draft: Draft, cluster: Cluster, name: str) -> Wait | None:
    if not cluster.head_account:
        exists = draft.provide(kinds.SERVICE_ACCOUNT.new(name, cluster.labels), _REASON)
        return None if exists else _NOT_YET
    if sync.children.pods or not sync.is_missing(kinds.SERVICE_ACCOUNT, cluster.head_account):
        return None
    draft.requeue_after(_RECHECK_SECONDS)
    message = f"ServiceAccount {cluster.head_account}, which the head's template names, does not exist. Create it"
    return Wait(Cause.NOT_FOUND, message)


def _bind(sync: Sync, draft: Draft, cluster: Cluster, name: str) -> Wait | None:
    """Metacontroller may bind far more than whoever creates a RayCluster. So a new binding needs a modest Role."""
    if not sync.children.has(kinds.ROLE_BINDING, name) and not sync.get(kinds.ROLE_BINDING, name):
        rules = (sync.get(kinds.ROLE, name) or {}).get("rules") or []
        if excess := rbac.lacking(rules, [*RULES, _deletion(cluster)]):
            draft.requeue_after(5 * _RECHECK_SECONDS)
            why = f"it grants more than the autoscaler needs: {first_few(excess)}"
            return Wait(Cause.ROLE_TOO_BROAD, f"Role {name} exists already, and is not bound to the head, since {why}")
    subject = {"kind": "ServiceAccount", "name": account(sync, cluster), "namespace": cluster.meta.namespace}
    role = {"apiGroup": kinds.ROLE.group, "kind": "Role", "name": name}
    binding = kinds.ROLE_BINDING.new(name, cluster.labels, subjects=[subject], roleRef=role)
    exists = draft.provide(binding, _REASON)
    return None if exists else _NOT_YET


FEATURE = Feature(children=provide, configure=configure)
