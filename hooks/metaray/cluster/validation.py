"""What makes a cluster's spec invalid, beyond its schema. Each feature knows its own rules."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.raycluster import RayClusterSpec
from metaray.cluster import (
    auth_options,
    autoscaler_options,
    disruption_budget,
    fault_tolerance,
    gcs_storage,
    graceful_drain,
    history_server_options,
    network_policy,
    ray_start_params,
    rolling_update,
    schedulers,
    services,
    tls_options,
)
from metaray.cluster.view import Cluster
from metaray.decision.sync import Sync
from metaray.kube import kinds, labels, names
from metaray.protocol.request import Controller

MAX_PODS = 10_000

_FEATURES = (
    *(auth_options, autoscaler_options, disruption_budget, fault_tolerance, gcs_storage, graceful_drain),
    *(history_server_options, network_policy, rolling_update, services, tls_options),
)
_GATED_FIELDS = {
    "network_policy": ("networkPolicy", "RayClusterNetworkPolicy"),
    "tls_options": ("tlsOptions", "RayClusterMTLS"),
    "history_server_options": ("historyServerOptions", "RayClusterHistoryServer"),
}


def name_problems(name: str, longest: int) -> list[Problem]:
    if names.is_dns_1035(name, longest):
        return []
    rule = f"must have at most {longest} characters: lower-case letters, digits and inner dashes, with a letter first"
    return [Problem(("metadata", "name"), rule)]


def problems(cluster: Cluster, *path: str) -> list[Problem]:
    """The problems of a cluster's spec, which stands at `path` in the user's object."""
    found = [*_of_groups(cluster), *_of_gates(cluster)]
    found += [problem for feature in _FEATURES for problem in feature.problems(cluster)]
    if cluster.spec.upgrade_strategy.type and cluster.origin != "RayCluster":
        found.append(Problem(("upgradeStrategy", "type"), f"is not allowed in the cluster of a {cluster.origin}"))
    return [*(problem.under(*path) for problem in found), *schedulers.problems(cluster)]


def embedded_problems(sync: Sync, owner_kind: str, spec: RayClusterSpec, *path: str) -> list[Problem]:
    """The problems of the cluster that a parent of another kind would make."""
    meta = sync.meta.model_copy(update={"labels": sync.meta.labels | {labels.ORIGIN_KIND: owner_kind}})
    return problems(Cluster(meta, spec, sync.settings), *path)


def uninstalled(cluster: Cluster, controller: Controller) -> Iterator[Problem]:
    """The features in use whose CRDs Metacontroller does not manage here."""
    advice = "Install it, then run `helm upgrade` on metaray"
    if tls_options.is_on(cluster) and not controller.manages(kinds.CERTIFICATE):
        yield Problem(("spec", "tlsOptions", "enabled"), f"needs cert-manager. {advice}")
    for kind in map(kinds.kind_of, schedulers.of(cluster).gang(cluster)):
        if not controller.manages(kind):
            yield Problem(("spec",), f"needs the batch scheduler's {kind.key}. {advice}")


def _of_groups(cluster: Cluster) -> Iterator[Problem]:
    for path, group in cluster.spec.groups_by_path:
        if not group.containers:
            yield Problem((*path, "template", "spec", "containers"), "must have a container")
        yield from (problem.under(*path) for problem in ray_start_params.problems(group))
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
        if pods <= MAX_PODS < (pods := pods + group.desired_replicas * group.hosts):
            yield Problem((*path, "replicas"), f"takes the cluster past the limit of {MAX_PODS:,} pods")


def _of_gates(cluster: Cluster) -> Iterator[Problem]:
    gate = cluster.settings.gate
    for attribute, (field, name) in _GATED_FIELDS.items():
        if getattr(cluster.spec, attribute) is not None and not gate(name):
            yield Problem((field,), f"needs the feature gate {name}")
    options = cluster.spec.gcs_fault_tolerance_options
    if options and options.backend == "rocksdb" and not gate("GCSFaultToleranceEmbeddedStorage"):
        yield Problem(
            ("gcsFaultToleranceOptions", "backend"), "needs the feature gate GCSFaultToleranceEmbeddedStorage"
        )
