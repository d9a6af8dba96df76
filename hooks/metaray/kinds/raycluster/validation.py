"""What makes a cluster's spec invalid, beyond its schema. Each feature knows its own rules."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster import services
from metaray.kinds.raycluster.features.registry import FEATURES
from metaray.kinds.raycluster.pods import rolling_update
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import ray_start
from metaray.kube import labels, names
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator

MAX_PODS = 10_000


def embedded_problems(sync: Sync, owner_kind: str, spec: RayClusterSpec, *path: str) -> list[Problem]:
    """The problems of the cluster that a parent of another kind would make."""
    meta = sync.meta.model_copy(update={"labels": sync.meta.labels | {labels.ORIGIN_KIND: owner_kind}})
    return _problems(Cluster(meta, spec, sync.settings), *path)


def ignored(sync: Sync, spec: RayClusterSpec, *path: str) -> list[Problem]:
    cluster = Cluster(sync.meta, spec, sync.settings)
    return _placed([problem for feature in FEATURES for problem in feature.ignored(cluster)], path)


def _placed(problems: list[Problem], path: tuple[str, ...]) -> list[Problem]:
    """Those of the object's metadata, or of the operator's settings, are not under the spec."""
    placed = []
    for problem in problems:
        is_outside = problem.path[:1] in (("metadata",), ("settings",))
        placed.append(problem if is_outside else problem.under(*path))
    return placed


def _rules(sync: Sync, spec: RayClusterSpec) -> list[Problem]:
    cluster = Cluster(sync.meta, spec, sync.settings)
    missing = (problem for feature in FEATURES for problem in feature.missing_crds(cluster, sync.controller))
    return _problems(cluster, "spec") or [problem.under("spec") for problem in missing]


def _problems(cluster: Cluster, *path: str) -> list[Problem]:
    """The problems of a cluster's spec, which stands at `path` in the user's object."""
    found = [*_of_groups(cluster), *rolling_update.problems(cluster), *services.problems(cluster)]
    found += [problem for feature in FEATURES for problem in feature.problems(cluster)]
    if cluster.spec.upgrade_strategy.type and cluster.maker:
        found.append(Problem(("upgradeStrategy", "type"), f"is not allowed in the cluster of a {cluster.maker}"))
    return _placed(found, path)


def _of_groups(cluster: Cluster) -> Iterator[Problem]:
    for path, group in cluster.spec.groups_by_path:
        if not group.containers:
            yield Problem((*path, "template", "spec", "containers"), "must have a container")
        yield from (problem.under(*path) for problem in ray_start.problems(group))
    taken, pods = set(), 1
    for index, group in enumerate(cluster.spec.worker_group_specs):
        path = ("workerGroupSpecs", index)
        if not names.is_label_value(group.name) or not group.name:
            yield Problem((*path, "groupName"), "must be a label value: up to 63 letters, digits, '-', '_' and '.'")
        if group.name in taken:
            yield Problem((*path, "groupName"), f"repeats {group.name}")
        taken.add(group.name)
        if group.min_replicas < 0:
            yield Problem((*path, "minReplicas"), "cannot be negative")
        if group.max_replicas < max(group.min_replicas, 0):
            yield Problem((*path, "maxReplicas"), "cannot be negative or below minReplicas")
        was_within_limit = pods <= MAX_PODS
        pods += group.desired_replicas * group.hosts
        if was_within_limit and pods > MAX_PODS:
            yield Problem((*path, "replicas"), f"takes the cluster past the limit of {MAX_PODS:,} pods")


VALIDATOR = Validator(
    RayClusterSpec, longest_name=53, rules=_rules, ignored=lambda sync, spec: ignored(sync, spec, "spec")
)
