"""Hashes that tell whether a pod was made from an earlier spec. Pods store them, so their form may never change."""

from collections.abc import Collection
from typing import Any

from metaray.api.base import InPods, NoRestart, marked
from metaray.api.raycluster import GroupSpec, RayClusterSpec, WorkerGroupSpec
from metaray.cluster.raycluster import Cluster
from metaray.kube import labels, quantity
from metaray.kube.json import Json, digest, pick
from metaray.protocol.pod import Pod

SPEC_HASH = "ray.io/upgrade-strategy-recreate-hash"
OPERATOR_VERSION = "ray.io/kuberay-version"
# KubeRay stamps a head of another version anew instead of restarting it, so moving back loses no pod.
OUR_VERSION = "metaray"

_ADMISSION = ("tolerations", "schedulingGates")  # Kueue edits these as it admits a workload
_NOT_OF_CLUSTER, _NOT_OF_GROUP = marked(RayClusterSpec, NoRestart), marked(WorkerGroupSpec, NoRestart)
_IN_EVERY_POD, _IN_A_GROUPS_PODS = marked(RayClusterSpec, InPods), marked(WorkerGroupSpec, InPods)
_READ_LIVE_BY_RAY = ("idleTimeoutSeconds", "upscalingMode")
_SAME_AS_ABSENT: Json = {
    **dict.fromkeys(("readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty"), False),
    **dict.fromkeys(("hostPort", "initialDelaySeconds", "targetPort"), 0),
    "protocol": "TCP",
    "divisor": "0",
}


def spec_hash(spec: RayClusterSpec) -> str:
    """Changes with everything but scaling and admission."""
    fields = _without(spec.as_json(), _NOT_OF_CLUSTER)
    fields["headGroupSpec"] = _group_fields(spec.head_group_spec)
    fields["workerGroupSpecs"] = [_group_fields(group) for group in spec.worker_group_specs]
    return digest(_canonical(fields))


def template_hash(spec: RayClusterSpec, group: GroupSpec) -> str:
    """Changes with what goes into the pods of one group."""
    shared = spec.model_dump(mode="json", exclude_defaults=True, exclude={"head_group_spec", "worker_group_specs"})
    fields = pick(shared, *_IN_EVERY_POD)
    if spec.enable_in_tree_autoscaling:
        autoscaler = _without(shared.get("autoscalerOptions", {}), _READ_LIVE_BY_RAY)
        fields["autoscaler"] = {"on": True, **autoscaler} if group.is_head else pick(autoscaler, "version")
    return digest([_canonical(fields), pick(_group_fields(group), *_IN_A_GROUPS_PODS)])


def annotations(cluster: Cluster, group: GroupSpec) -> dict[str, str]:
    head = {SPEC_HASH: spec_hash(cluster.spec), OPERATOR_VERSION: OUR_VERSION} if group.is_head else {}
    return {labels.TEMPLATE_HASH: template_hash(cluster.spec, group), **head}


def is_outdated(pod: Pod, current_hash: str) -> bool:
    """A pod of another operator has no hash, and counts as current."""
    return pod.metadata.annotations.get(labels.TEMPLATE_HASH, current_hash) != current_hash


def _group_fields(group: GroupSpec) -> Json:
    fields = _without(group.as_json(), _NOT_OF_GROUP)
    fields["template"] = {**group.template, "spec": _without(group.pod_spec, _ADMISSION)}
    canonical: Json = _canonical(fields)
    return canonical


def _without(fields: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def _canonical(value: Any, key: str = "") -> Any:
    """One form for what typed clients rewrite without changing its meaning: empty fields, defaults, quantities."""
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if isinstance(value, dict):
        holds_quantities = key in ("limits", "requests", "overhead")
        items = ((name, _canonical(item, "size" if holds_quantities else name)) for name, item in value.items())
        return {name: item for name, item in items if item not in ("", [], {}, _SAME_AS_ABSENT.get(name))}
    if key in ("size", "sizeLimit") and (number := quantity.parse(value)) is not None:
        return f"{number.normalize():f}"
    return value
