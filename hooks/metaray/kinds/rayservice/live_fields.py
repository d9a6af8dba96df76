"""The fields of `rayClusterConfig` that reach a running cluster.

Others edit that cluster too: Kueue adds tolerations and lifts a suspension. So the cluster records the values that the
service last had, and only the difference from those is applied.
"""

from typing import Any

from metaray.api.raycluster import GroupSpec, RayClusterSpec, WorkerGroupSpec
from metaray.kube.json import Json, dig, present
from metaray.protocol.objects import mappings

_OF_A_GROUP = ("minReplicas", "maxReplicas", "suspend", "disruptionBudget")
_LISTS = {"tolerations": ("template", "spec"), "scaleGate": ("scaleStrategy",)}


def values(spec: RayClusterSpec) -> Json:
    """The head is under the empty name."""
    groups = {"" if group.is_head else group.name: _of_group(group) for group in spec.groups}
    return {"groups": groups, **present(suspend=spec.suspend or None)}


def apply(live: Json, before: Json | None, after: Json) -> None:
    """Edits a cluster's spec. With no record, what the service has now is set, and nothing is removed."""
    _set_changed(live, before, after, "suspend")
    for group in (live["headGroupSpec"], *mappings(live.get("workerGroupSpecs"))):
        name = group.get("groupName", "")
        if name not in after["groups"]:
            continue
        old, new = dig(before, "groups", name), after["groups"][name]
        old = old if isinstance(old, dict) else None
        for field in _OF_A_GROUP:
            _set_changed(group, old, new, field)
        for field, path in _LISTS.items():
            _merge_list(group, path, field, mappings(dig(old, field)), new.get(field, []))


def _of_group(group: GroupSpec) -> Json:
    fields = group.as_json("disruption_budget") | present(tolerations=group.pod_spec.get("tolerations"))
    if isinstance(group, WorkerGroupSpec):
        fields |= {"minReplicas": group.min_replicas, "maxReplicas": group.max_replicas}
        fields |= group.as_json("suspend") | group.scale_strategy.as_json("scale_gate")
    return fields


def _set_changed(live: Json, before: Json | None, after: Json, field: str) -> None:
    if field in after:
        if before is None or before.get(field) != after[field]:
            live[field] = after[field]
    elif before is not None and field in before:
        live.pop(field, None)
        if field == "suspend":  # Metacontroller removes only a field that we have applied before
            live[field] = False


def _merge_list(group: Json, path: tuple[str, ...], field: str, before: list[Json], after: list[Json]) -> None:
    if before == after:
        return
    holder: Any = group
    for key in path:
        holder = holder.setdefault(key, {})
    removed = [item for item in before if item not in after]
    kept = [item for item in mappings(holder.pop(field, None)) if item not in removed]
    added = [item for item in after if item not in before and item not in kept]
    if kept or added:
        holder[field] = kept + added
