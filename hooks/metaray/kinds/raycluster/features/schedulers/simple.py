"""KAI, and the coscheduling plugin of scheduler-plugins."""

from metaray.kinds.raycluster.features.schedulers.base import GANG_LABEL, Scheduler, copy_labels, gang_size
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import kinds, quantity
from metaray.kube.json import Json


class Kai(Scheduler):
    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        pod["spec"]["schedulerName"] = "kai-scheduler"
        copy_labels(cluster, pod, {"kai.scheduler/queue": "kai.scheduler/queue"})


class Plugins(Scheduler):
    def gang(self, cluster: Cluster) -> list[Json]:
        if GANG_LABEL not in cluster.meta.labels:
            return []
        pods, amounts = gang_size(cluster, smallest=False)
        spec = {"minMember": pods, "minResources": quantity.texts(amounts)}
        return [kinds.PLUGINS_POD_GROUP.new(cluster.name, spec=spec)]

    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        pod["spec"]["schedulerName"] = "scheduler-plugins-scheduler"
        if GANG_LABEL in cluster.meta.labels:
            pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = cluster.name
