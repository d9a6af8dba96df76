"""Hashes that show whether a pod was made from an earlier spec. Pods store them, so their form may never change."""

from collections.abc import Collection
from typing import Any

from metaray.api.base import InPods, NoRestart, marked
from metaray.api.raycluster import GroupSpec, RayClusterSpec, WorkerGroupSpec
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import erased_drain
from metaray.kube import labels, quantity
from metaray.kube.json import Json, compact, digest, pick
from metaray.protocol.pod import Pod

SPEC_HASH = "ray.io/upgrade-strategy-recreate-hash"
OPERATOR_VERSION = "ray.io/kuberay-version"
# KubeRay stamps a head of another version anew instead of restarting it, so moving back loses no pod.
OUR_VERSION = "metaray"

_ADMISSION = ("tolerations", "schedulingGates")  # Kueue edits these as it admits a workload
_NOT_OF_CLUSTER, _NOT_OF_GROUP = marked(RayClusterSpec, NoRestart), marked(WorkerGroupSpec, NoRestart)
_IN_EVERY_POD, _IN_A_GROUPS_PODS = marked(RayClusterSpec, InPods), marked(WorkerGroupSpec, InPods)
_READ_LIVE_BY_RAY = ("idleTimeoutSeconds", "upscalingMode")
_WITHOUT_EFFECT = "activePassiveHeadOptions"
_SAME_AS_ABSENT: Json = {
    **dict.fromkeys(("readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty"), False),
    **dict.fromkeys(("hostPort", "initialDelaySeconds", "targetPort"), 0),
    "protocol": "TCP",
    "divisor": "0",
}


def spec_hash(spec: RayClusterSpec) -> str:
    """Changes with everything but scaling and admission."""
    return digest(_spec_fields(spec))


def template_hash(spec: RayClusterSpec, group: GroupSpec) -> str:
    """Changes with what goes into the pods of one group."""
    return digest(_template_fields(spec, group))


def template_digest(template: Json) -> str:
    return digest(_canonical(template))


def fits_spec(stamp: str | None, spec: RayClusterSpec) -> bool:
    """Whether a stamp is the hash of this spec, or of this spec before a typed client erased its `gracefulDrain`."""
    fields = _spec_fields(spec)
    if stamp == digest(fields):
        return True
    unset = tuple(index for index, group in enumerate(spec.worker_group_specs) if _may_have_lost_drain(group))
    return erased_drain.fits_with_drain(stamp, compact(fields), unset)


def current_hashes(spec: RayClusterSpec, group: GroupSpec) -> set[str]:
    """The template hashes of the pods that are not outdated. The loss of `gracefulDrain` outdates none."""
    shared, own = _template_fields(spec, group)
    current = {digest([shared, own])}
    if _may_have_lost_drain(group):
        current.add(digest([shared, own | erased_drain.DRAIN]))
    return current


def is_outdated(pod: Pod, current: set[str]) -> bool:
    """A pod of another operator has no hash, and counts as current."""
    stamp = pod.metadata.annotations.get(labels.TEMPLATE_HASH)
    return stamp is not None and stamp not in current


def annotations(cluster: Cluster, group: GroupSpec) -> dict[str, str]:
    stamps = {labels.TEMPLATE_HASH: template_hash(cluster.spec, group)}
    if group.is_head:
        stamps |= {SPEC_HASH: spec_hash(cluster.spec), OPERATOR_VERSION: OUR_VERSION}
    return stamps


def _spec_fields(spec: RayClusterSpec) -> Json:
    fields = _without(spec.as_json(), _NOT_OF_CLUSTER)
    fields["headGroupSpec"] = _group_fields(spec.head_group_spec)
    fields["workerGroupSpecs"] = [_group_fields(group) for group in spec.worker_group_specs]
    canonical: Json = _canonical(fields)
    return canonical


def _template_fields(spec: RayClusterSpec, group: GroupSpec) -> tuple[Json, Json]:
    shared = spec.model_dump(mode="json", exclude_defaults=True, exclude={"head_group_spec", "worker_group_specs"})
    fields = pick(shared, *_IN_EVERY_POD)
    if spec.enable_in_tree_autoscaling:
        autoscaler = _without(shared.get("autoscalerOptions", {}), _READ_LIVE_BY_RAY)
        fields["autoscaler"] = {"on": True, **autoscaler} if group.is_head else pick(autoscaler, "version")
    return _canonical(fields), pick(_group_fields(group), *_IN_A_GROUPS_PODS)


def _may_have_lost_drain(group: GroupSpec) -> bool:
    return not group.is_head and "graceful_drain" not in group.model_fields_set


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
        has_quantities = key in ("limits", "requests", "overhead")
        fields = {}
        for name, written in _without(value, [_WITHOUT_EFFECT]).items():
            item = _canonical(written, "size" if has_quantities else name)
            if item not in ("", [], {}, _SAME_AS_ABSENT.get(name)):
                fields[name] = item
        return fields
    number = quantity.parse(value) if key in ("size", "sizeLimit") else None
    return value if number is None else f"{number.normalize():f}"
