"""Kubernetes' own gang scheduling, behind the gate KubernetesWAS, in the two versions of its Workload API."""

from metaray.kinds.raycluster import child_names
from metaray.kinds.raycluster.features.schedulers.base import GANG_LABEL, SUBMITTER_GROUP, Scheduler, gang_size
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, labels
from metaray.kube.json import Json

_TEMPLATE = "cluster"


class Native(Scheduler):
    """v1alpha2, where a gang's size is fixed. So an autoscaling cluster is no gang."""

    workload, pod_group = kinds.WORKLOAD, kinds.NATIVE_POD_GROUP

    def is_gang(self, cluster: Cluster) -> bool:
        return cluster.meta.labels.get(GANG_LABEL) == "true" and not cluster.spec.enable_in_tree_autoscaling

    def reference(self, cluster: Cluster) -> Json:
        return {"podGroupTemplateRef": {"workload": {"workloadName": cluster.name, "podGroupTemplateName": _TEMPLATE}}}

    def gang(self, cluster: Cluster) -> list[Json]:
        if not self.is_gang(cluster):
            return []
        label_set = {labels.CLUSTER: cluster.name}
        pods, _ = gang_size(cluster, smallest=cluster.spec.enable_in_tree_autoscaling)
        policy = {"schedulingPolicy": {"gang": {"minCount": pods}}}
        workload = {
            "controllerRef": {"apiGroup": "ray.io", "kind": "RayCluster", "name": cluster.name},
            "podGroupTemplates": [{"name": _TEMPLATE, **policy}],
        }
        return [
            self.workload.new(cluster.name, label_set, spec=workload),
            self.pod_group.new(
                child_names.native_pod_group(cluster.name), label_set, spec=self.reference(cluster) | policy
            ),
        ]

    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        if self.is_gang(cluster) and group_name != SUBMITTER_GROUP:
            pod["spec"] |= {
                "schedulerName": "default-scheduler",
                "schedulingGroup": {"podGroupName": child_names.native_pod_group(cluster.name)},
            }


class NativeV3(Native):
    """v1alpha3, where the size changes in place. An autoscaling cluster's gang is its smallest size."""

    workload, pod_group = kinds.WORKLOAD_V3, kinds.NATIVE_POD_GROUP_V3

    def is_gang(self, cluster: Cluster) -> bool:
        return cluster.meta.labels.get(GANG_LABEL, "").lower() == "true"

    def reference(self, cluster: Cluster) -> Json:
        return {"workloadRef": {"workloadName": cluster.name, "templateName": _TEMPLATE}}
