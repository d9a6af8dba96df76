"""`clusterSelector` with a cluster: every attempt runs on one that exists already, and that outlives the job."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec, State
from metaray.kinds.rayjob.sources.base import ClusterSource
from metaray.kube import kinds, labels
from metaray.protocol.objects import Object

_QUICKEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 1, 10


class SharedCluster(ClusterSource):
    is_child = False
    has_other_jobs = True

    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        if not spec.selected_cluster:
            complaint = f"must name a RayCluster, unless {labels.POOL} names a pool"
            yield Problem(("clusterSelector", labels.CLUSTER), complaint)

    def name_for(self, attempt: int) -> str:
        return self.rayjob.spec.selected_cluster

    def find(self) -> Object | None:
        name = self.rayjob.status.ray_cluster_name
        return self.rayjob.sync.get_object(kinds.RAY_CLUSTER, name) if name else None

    def acquire(self) -> None:
        """No event tells us when the cluster becomes ready."""
        rayjob, cluster = self.rayjob, self.rayjob.cluster
        is_usable = cluster and cluster.is_ready and not cluster.cluster.spec.suspend
        if rayjob.state != State.INITIALIZING or is_usable:
            return
        seconds = max(rayjob.attempt_seconds / 30, _QUICKEST_POLL_SECONDS)
        rayjob.draft.poll_after(min(seconds, _SLOWEST_POLL_SECONDS))

    def absence(self) -> Wait:
        return Wait(Cause.NOT_FOUND, f"RayCluster {self.rayjob.status.ray_cluster_name} does not exist")
