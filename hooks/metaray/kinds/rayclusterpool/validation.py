"""What makes a RayClusterPool's spec invalid, beyond its schema."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import RayClusterSpec
from metaray.api.rayclusterpool import MAX_SPARE, RayClusterPoolSpec
from metaray.kinds.raycluster import validation as of_cluster
from metaray.kinds.rayclusterpool import runtime_env
from metaray.kube.json import dig
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator

_CLUSTER = ("spec", "rayClusterSpec")
_KEEPS_IT_DOWN = ("suspend", "idleSuspend", "idleTerminationOptions")
_OF_ONE_CLUSTER = (
    ("headGroupSpec", "headService", "metadata", "name"),
    ("headGroupSpec", "template", "metadata", "name"),
    ("gcsFaultToleranceOptions", "externalStorageNamespace"),
    ("gcsFaultToleranceOptions", "storage", "claimName"),
)


def _rules(sync: Sync, spec: RayClusterPoolSpec) -> Iterator[Problem]:
    if not 0 <= spec.spare <= MAX_SPARE:
        yield Problem(("spec", "spare"), f"must be from 0 to {MAX_SPARE:,}")
    for field, number in (("maxClusters", spec.max_clusters), ("idleTimeoutSeconds", spec.idle_timeout_seconds)):
        if (number or 0) < 0:
            yield Problem(("spec", field), "cannot be negative")
    yield from runtime_env.problems(spec)
    yield from _of_cluster(spec.ray_cluster_spec)
    yield from of_cluster.embedded_problems(sync, "RayClusterPool", spec.ray_cluster_spec, *_CLUSTER)


def _of_cluster(spec: RayClusterSpec) -> Iterator[Problem]:
    written = spec.as_json()
    for field in (field for field in _KEEPS_IT_DOWN if field in written):
        yield Problem((*_CLUSTER, field), "is not allowed, since spares must run. Use spare or idleTimeoutSeconds")
    for path in (path for path in _OF_ONE_CLUSTER if dig(written, *path)):
        yield Problem((*_CLUSTER, *path), "is not allowed, since every cluster of the pool would have the same")


VALIDATOR = Validator(
    RayClusterPoolSpec,
    longest_name=47,
    rules=_rules,
    ignored=lambda sync, spec: of_cluster.ignored(sync, spec.ray_cluster_spec, *_CLUSTER),
)
