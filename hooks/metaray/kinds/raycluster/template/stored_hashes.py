"""What only stored objects need: ways to learn from a hash what it was made of. Nothing here is written to an object.

Without this module, an upgrade would restart pods or lose edits. `tests/upgrade` has objects that show it.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice

from metaray.api.raycluster import RayClusterSpec, WorkerGroupSpec
from metaray.kube.json import Json, digest, pick

DRAIN = {"gracefulDrain": True}
TUNING_HASH = "metaray.io/tuning-hash"
"""An annotation of a RayService's cluster. On the oldest ones it is the only record of the service's values."""
_TUNED = ("minReplicas", "maxReplicas", "disruptionBudget", "tolerations")
_MOST_CHOICES = 2**10


@lru_cache(maxsize=64)
def fits_with_drain(stamp: str | None, canonical_spec: str, unset: tuple[int, ...]) -> bool:
    """Whether a spec had this hash before a typed client erased `gracefulDrain` from some of the groups in `unset`.

    The hash of a spec includes that field, and does not say which groups had it. So each choice is tried.
    """
    fields = json.loads(canonical_spec)
    groups = fields.get("workerGroupSpecs", [])
    for chosen in islice(_likeliest_first(unset), _MOST_CHOICES):
        drained = [group | DRAIN if index in chosen else group for index, group in enumerate(groups)]
        if digest(fields | {"workerGroupSpecs": drained}) == stamp:
            return True
    return False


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


def _likeliest_first(indexes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Every subset that is not empty: all, then one, then all but one, and so on."""
    sizes = sorted(range(1, len(indexes) + 1), key=lambda size: min(size, len(indexes) - size))
    for size in sizes:
        yield from combinations(indexes, size)
