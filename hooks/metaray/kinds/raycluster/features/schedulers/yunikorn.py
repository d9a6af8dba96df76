"""YuniKorn: the gang is described in annotations on every pod."""

from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.features.schedulers.base import GANG_LABEL, SUBMITTER_GROUP, Scheduler, copy_labels
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import quantity
from metaray.kube.json import Json, compact, pick
from metaray.kube.quantity import Amounts

_TASK_GROUPS = "yunikorn.apache.org/task-groups"


class YuniKorn(Scheduler):
    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        pod["spec"]["schedulerName"] = "yunikorn"
        copy_labels(cluster, pod, {"applicationId": "yunikorn.apache.org/app-id", "queue": "yunikorn.apache.org/queue"})
        if gang := self.job_annotations(cluster, None):
            pod["metadata"]["annotations"] |= gang | {"yunikorn.apache.org/task-group-name": group_name}

    def job_annotations(self, cluster: Cluster, submitter: Json | None) -> dict[str, str]:
        if GANG_LABEL not in cluster.meta.labels:
            return {}
        groups = [_task_group(cluster.head.name, 1, cluster.head.pod_spec, room.of_group(cluster, cluster.head))]
        for group in cluster.spec.worker_group_specs:
            members = group.min_replicas * group.hosts
            groups.append(_task_group(group.name, members, group.pod_spec, room.of_group(cluster, group)))
        if submitter:
            groups.append(_task_group(SUBMITTER_GROUP, 1, submitter, room.of_pod(submitter)))
        return {_TASK_GROUPS: cluster.meta.annotations.get(_TASK_GROUPS) or compact(groups)}


def _task_group(name: str, members: int, pod_spec: Json, amounts: Amounts) -> Json:
    return {
        "name": name,
        "minMember": members,
        "minResource": quantity.texts(amounts),
        **pick(pod_spec, "nodeSelector", "tolerations", "affinity"),
    }
