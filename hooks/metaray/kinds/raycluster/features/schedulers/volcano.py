"""Volcano: a PodGroup for every cluster, or for the RayJob that owns it."""

import re
from collections.abc import Iterator

from metaray.api.base import INT32_MAX, Problem
from metaray.api.causes import Wait
from metaray.kinds.raycluster import child_names, room
from metaray.kinds.raycluster.features.schedulers import volcano_verdict
from metaray.kinds.raycluster.features.schedulers.base import Scheduler, copy_labels, gang_size
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels, quantity
from metaray.kube.json import Json, present
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

_GROUP_NAME = "scheduling.k8s.io/group-name"
_QUEUE, _PRIORITY = "volcano.sh/queue-name", "ray.io/priority-class-name"
_TOPOLOGY, _TIER = "volcano.sh/network-topology-mode", "volcano.sh/network-topology-highest-tier-allowed"


class Volcano(Scheduler):
    def gang(self, cluster: Cluster) -> list[Json]:
        return [] if cluster.origin == "RayJob" else [_pod_group(cluster, None)]

    def job_gang(self, cluster: Cluster, submitter: Json | None) -> list[Json]:
        return [] if cluster.spec.is_suspended else [_pod_group(cluster, submitter)]

    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        pod["spec"]["schedulerName"] = "volcano"
        pod["metadata"]["annotations"] |= {
            _GROUP_NAME: _group_name(cluster),
            "volcano.sh/task-spec": group_name,
        }
        copy_labels(cluster, pod, {_QUEUE: _QUEUE, _PRIORITY: _PRIORITY})

    def leaves_out(self, cluster: Cluster, pod: Meta) -> bool:
        return pod.annotations.get(_GROUP_NAME) != _group_name(cluster)

    def why_unplaced(self, sync: Sync, draft: Draft, cluster: Cluster, unplaced: list[Pod]) -> Wait | None:
        return volcano_verdict.why_unplaced(sync, draft, _group_name(cluster), unplaced)

    def problems(self, cluster: Cluster) -> Iterator[Problem]:
        if not re.fullmatch(r"[0-9]{1,9}", cluster.meta.labels.get(_TIER, "0")):
            yield Problem(("metadata", "labels", _TIER), "must be a whole number")


def _pod_group(cluster: Cluster, submitter: Json | None) -> Json:
    label_set = cluster.meta.labels
    pods, amounts = gang_size(cluster, smallest=cluster.spec.enable_in_tree_autoscaling)
    if submitter:  # it starts after the others, so it takes room in the gang but is no member
        amounts = quantity.total([(amounts, 1), (room.of_pod(submitter), 1)])
    tier = int(label_set[_TIER]) if _TOPOLOGY in label_set and _TIER in label_set else None
    spec = present(
        minMember=min(pods, INT32_MAX),
        minResources=quantity.texts(amounts),
        queue=label_set.get(_QUEUE),
        priorityClassName=label_set.get(_PRIORITY),
        networkTopology=present(mode=label_set.get(_TOPOLOGY), highestTierAllowed=tier),
        subGroupPolicy=_sub_groups(cluster),
    )
    return kinds.VOLCANO_POD_GROUP.new(_group_name(cluster), None, cluster.passed_annotations, spec=spec)


def _sub_groups(cluster: Cluster) -> list[Json]:
    """Each replica is placed whole. A topology constrains the whole gang, which subgroups would undo."""
    if not cluster.settings.gate("RayMultiHostIndexing") or _TOPOLOGY in cluster.meta.labels:
        return []
    if any(group.name == cluster.head.name for group in cluster.spec.worker_group_specs):
        return []  # Volcano would take the head and those workers for one subgroup, and wait for more
    sub_groups = [_sub_group(cluster.head.name, 1, 1, labels.GROUP)]
    for group in cluster.spec.worker_group_specs:
        if group.suspend or not group.hosts:
            continue
        least = group.min_replicas if cluster.spec.enable_in_tree_autoscaling else group.desired_replicas
        key = labels.REPLICA_NAME if group.hosts > 1 else labels.REPLICA_INDEX
        sub_groups.append(_sub_group(group.name, group.hosts, least, key))
    return sub_groups


def _sub_group(name: str, size: int, least: int, key: str) -> Json:
    pods = {"labelSelector": {"matchLabels": {labels.GROUP: name}}, "matchLabelKeys": [key]}
    return {"name": name, "subGroupSize": size, "minSubGroups": least, **pods}


def _group_name(cluster: Cluster) -> str:
    job = cluster.meta.labels.get(labels.ORIGIN_NAME) if cluster.origin == "RayJob" else None
    return child_names.volcano_pod_group(job or cluster.name)
