"""What only stored objects need: ways to learn from a hash what it was made of. Nothing here is written to an object.

Without this module, an upgrade would lose edits. `tests/upgrade` has objects that show it.
"""

from metaray.api.raycluster import RayClusterSpec, WorkerGroupSpec
from metaray.kube.json import Json, digest, pick

TUNING_HASH = "metaray.io/tuning-hash"
"""An annotation of a RayService's cluster. On the oldest ones it is the only record of the service's values."""
_TUNED = ("minReplicas", "maxReplicas", "disruptionBudget", "tolerations")


def is_tuned_otherwise(annotations: dict[str, str], config: RayClusterSpec) -> bool:
    """Whether a service's bounds, budgets or tolerations have changed since its cluster got a hash of them."""
    return TUNING_HASH in annotations and annotations[TUNING_HASH] != _tuning_hash(config)


def last_tuning(annotations: dict[str, str], live: RayClusterSpec, live_values: Json) -> Json | None:
    """The service's earlier values, as `metaray.io/owners-values` would have them.

    They are the cluster's own if those still have the hash. Otherwise another has edited it, and they are unknown.
    """
    if annotations[TUNING_HASH] != _tuning_hash(live):
        return None
    return {"groups": {name: pick(group, *_TUNED) for name, group in live_values["groups"].items()}}


def _tuning_hash(spec: RayClusterSpec) -> str:
    tuning = {}
    for group in spec.groups:
        fields = group.as_json("disruption_budget")
        if isinstance(group, WorkerGroupSpec):
            fields |= {"minReplicas": group.min_replicas, "maxReplicas": group.max_replicas}
        tuning["" if group.is_head else group.name] = fields, group.pod_spec.get("tolerations", [])
    return digest(tuning)
