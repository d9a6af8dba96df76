"""`disruptionBudget`: a PodDisruptionBudget for the head, or for a group."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.cluster_options import DisruptionBudget
from metaray.api.raycluster import GroupSpec, WorkerGroupSpec
from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.base import Feature
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import int_or_percent, kinds, labels
from metaray.kube.json import Json, present
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def want_all(sync: Sync, draft: Draft, cluster: Cluster) -> None:
    for group in cluster.spec.groups:
        if group.disruption_budget:
            draft.want(_budget(cluster, group, group.disruption_budget), "disruptionBudget is set")
    draft.drop_unwanted(kinds.DISRUPTION_BUDGET, "the spec no longer asks for it")


def problems(cluster: Cluster) -> Iterator[Problem]:
    for path, group in cluster.spec.groups_by_path:
        if budget := group.disruption_budget:
            given = present(minAvailable=budget.min_available, maxUnavailable=budget.max_unavailable)
            if len(given) != 1:
                yield Problem((*path, "disruptionBudget"), "must set exactly one of minAvailable and maxUnavailable")
            for field, value in given.items():
                if not int_or_percent.is_valid(value):
                    yield Problem((*path, "disruptionBudget", field), int_or_percent.RULE)


def _budget(cluster: Cluster, group: GroupSpec, budget: DisruptionBudget) -> Json:
    selector = {labels.CLUSTER: cluster.name, labels.NODE_TYPE: group.node_type, labels.GROUP: group.name}
    spec = present(
        selector={"matchLabels": selector},
        minAvailable=_pods_to_keep(group, budget),
        unhealthyPodEvictionPolicy=budget.unhealthy_pod_eviction_policy,
    )
    name = child_names.disruption_budget(cluster.name, None if group.is_head else group.name)
    return kinds.DISRUPTION_BUDGET.new(name, cluster.labels | selector, spec=spec)


def _pods_to_keep(group: GroupSpec, budget: DisruptionBudget) -> int:
    """Kubernetes takes any other form only from an owner with a `scale` subresource.

    Each evicted host costs a whole replica, so only as many pods may go as replicas may.
    """
    replicas, hosts = (group.desired_replicas, group.hosts) if isinstance(group, WorkerGroupSpec) else (1, 1)
    if budget.min_available is None:
        spare = int_or_percent.count(budget.max_unavailable, replicas, rounds_up=True)
    else:
        spare = replicas - int_or_percent.count(budget.min_available, replicas, rounds_up=True)
    if spare >= replicas:
        return 0
    return replicas * hosts - max(spare, 0)


FEATURE = Feature(problems=problems, children=want_all)
