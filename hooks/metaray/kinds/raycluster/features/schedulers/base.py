"""What a batch scheduler can ask of us. The base class is Kubernetes' default scheduler, which asks nothing."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Wait
from metaray.kinds.raycluster import room
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kube import quantity
from metaray.kube.json import Json
from metaray.kube.quantity import Amounts
from metaray.protocol.objects import Meta
from metaray.protocol.pod import Pod
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync

GANG_LABEL = "ray.io/gang-scheduling-enabled"
SUBMITTER_GROUP = "submittergroup"


class Scheduler:
    def gang(self, cluster: Cluster) -> list[Json]:
        """The cluster's children that describe its gang."""
        return []

    def mark(self, cluster: Cluster, group_name: str, pod: Json) -> None:
        """Hands a pod, or a pod template, to this scheduler."""

    def leaves_out(self, cluster: Cluster, pod: Meta) -> bool:
        """Whether a pod that exists is no member of the gang, as one that is older than the setting."""
        return False

    def why_unplaced(self, sync: Sync, draft: Draft, cluster: Cluster, unplaced: list[Pod]) -> Wait | None:
        """Why pods have no node, where the first of them does not say that itself."""
        return None

    def job_gang(self, cluster: Cluster, submitter: Json | None) -> list[Json]:
        """A RayJob's children that describe its gang, with room for the submitter's pod spec."""
        return []

    def job_annotations(self, cluster: Cluster, submitter: Json | None) -> dict[str, str]:
        """What a RayJob adds to its cluster's annotations."""
        return {}

    def problems(self, cluster: Cluster) -> Iterator[Problem]:
        yield from ()


def copy_labels(cluster: Cluster, pod: Json, keys: dict[str, str]) -> None:
    """Copies the cluster's labels to a pod. `keys` maps each key on the pod to the one on the cluster."""
    for on_pod, on_cluster in keys.items():
        if value := cluster.meta.labels.get(on_cluster):
            pod["metadata"]["labels"][on_pod] = value


def gang_size(cluster: Cluster, *, smallest: bool) -> tuple[int, Amounts]:
    """The pods and resources of the head with the desired workers, or with the fewest allowed."""
    counts = [1]
    for group in cluster.spec.worker_group_specs:
        replicas = group.min_replicas if smallest else group.desired_replicas
        counts.append(0 if group.suspend else replicas * group.hosts)
    each = (room.of_group(cluster, group) for group in cluster.spec.groups)
    return sum(counts), quantity.total(zip(each, counts, strict=True))
