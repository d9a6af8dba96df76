"""Kubernetes' own gang scheduling, behind the gate KubernetesWAS."""

from metaray.cluster.features.schedulers.base import GANG_LABEL, SUBMITTER_GROUP, Scheduler
from metaray.cluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.kube.json import Json

_TEMPLATE = "cluster"


class Native(Scheduler):
    def gang(self, cluster: Cluster) -> list[Json]:
        if not _is_gang(cluster):
            return []
        marks = {labels.CLUSTER: cluster.name}
        policy = {"schedulingPolicy": {"gang": {"minCount": cluster.spec.desired_workers + 1}}}
        workload = {
            "controllerRef": {"apiGroup": "ray.io", "kind": "RayCluster", "name": cluster.name},
            "podGroupTemplates": [{"name": _TEMPLATE, **policy}],
        }
        source = {"workload": {"workloadName": cluster.name, "podGroupTemplateName": _TEMPLATE}}
        return [
            kinds.WORKLOAD.new(cluster.name, marks, spec=workload),
            kinds.NATIVE_POD_GROUP.new(_group_name(cluster), marks, spec={"podGroupTemplateRef": source, **policy}),
        ]

    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        if _is_gang(cluster) and group_name != SUBMITTER_GROUP:
            pod["spec"] |= {
                "schedulerName": "default-scheduler",
                "schedulingGroup": {"podGroupName": _group_name(cluster)},
            }


def _is_gang(cluster: Cluster) -> bool:
    return cluster.meta.labels.get(GANG_LABEL) == "true" and not cluster.spec.enable_in_tree_autoscaling


def _group_name(cluster: Cluster) -> str:
    return f"{cluster.name}-{_TEMPLATE}"
