"""A pool during one decision: its clusters as they are live, and its queue.

Metacontroller never syncs one pool twice at once, and only the pool gives a cluster away. So what is read here is still
true when the answer is applied, whatever the caches and the status have lost.

The queue is the request's, since a list would cost as much as the namespace has finished jobs. A job is read live
before it gets a cluster.
"""

from dataclasses import dataclass
from datetime import datetime

from metaray.api.causes import Wait
from metaray.api.rayclusterpool import RayClusterPoolStatus
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayclusterpool import build_job
from metaray.kinds.rayjob.hand_over.order import priority_of, rank
from metaray.kube import kinds, labels
from metaray.kube.kinds import Kind
from metaray.protocol.objects import Meta
from metaray.protocol.request import Parent
from metaray.reconcile import kueue
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


@dataclass
class Pool:
    sync: Sync
    draft: Draft
    status: RayClusterPoolStatus
    clusters: list[Meta]
    """All that count against `maxClusters`, those on their way out too."""
    spares: list[Meta]
    """Those that stay, and that no job holds, oldest first."""
    queue: list[Meta]
    """The jobs that wait, in the order in which they are served."""

    @classmethod
    def read(cls, sync: Sync, draft: Draft, status: RayClusterPoolStatus) -> "Pool":
        clusters = [c for c in live_clusters(sync) if labels.HOLDER in c.labels or sync.claims(c)]
        spares = [c for c in clusters if labels.HOLDER not in c.labels and not c.is_terminating]
        served = {cluster.labels.get(labels.HOLDER_UID) for cluster in clusters if not cluster.is_terminating}
        jobs = [job.metadata for job in sync.related.get(kinds.RAY_JOB.key, {}).values()]
        queue = [job for job in jobs if job.uid not in served and not job.is_terminating]
        return cls(
            sync, draft, status, clusters, sorted(spares, key=serial), sorted(queue, key=lambda j: _rank(sync, j))
        )

    @property
    def holders(self) -> dict[str, str]:
        held = (cluster for cluster in self.clusters if labels.HOLDER in cluster.labels and not cluster.is_terminating)
        return {cluster.name: cluster.labels[labels.HOLDER] for cluster in held}

    def observed(self, spare: Meta) -> ObservedCluster | None:
        """A spare as the request has it. That can be stale, or missing."""
        return ObservedCluster.of(self.sync, self.sync.children.get(kinds.RAY_CLUSTER, spare.name))

    def is_ready(self, spare: Meta) -> bool:
        return is_fit(self.sync, self.observed(spare))

    def is_building(self, spare: Meta) -> bool:
        """Whether only its runtime environment is missing."""
        cluster = self.observed(spare)
        return bool(cluster and has_ready_pods(cluster) and not is_fit(self.sync, cluster))

    def not_ready(self, spare: Meta) -> Wait | None:
        """What a spare waits for, as far as that is known."""
        cluster = self.observed(spare)
        if not cluster or is_fit(self.sync, cluster):
            return None
        if admission := self.admission(spare):
            return admission
        return build_job.wait_of(self.sync, cluster) if has_ready_pods(cluster) else cluster.not_ready

    def admission(self, spare: Meta) -> Wait | None:
        """What a spare waits for while Kueue holds it, or the Job that builds its environment."""
        cluster = self.observed(spare)
        if not cluster:
            return None
        if cluster.cluster.spec.suspend:
            return kueue.admission_or_lack_of_a_queue(self.sync, "RayCluster", spare)
        job = build_job.find(self.sync, cluster)
        if job and job.spec.get("suspend"):
            return kueue.admission_or_lack_of_a_queue(self.sync, "Job", job.metadata)
        return None

    def drop(self, spare: Meta, reason: str) -> None:
        self.spares.remove(spare)
        if self.sync.children.has(kinds.RAY_CLUSTER, spare.name):
            self.draft.drop(kinds.RAY_CLUSTER, spare, reason)


def live_clusters(sync: Sync) -> list[Meta]:
    return [c for c in sync.list_metadata(kinds.RAY_CLUSTER, {labels.POOL: sync.meta.name}) if c.has_own_name_hash]


def is_fit(sync: Sync, cluster: ObservedCluster | None) -> bool:
    if not cluster or not has_ready_pods(cluster):
        return False
    return not build_job.is_needed(cluster) or build_job.has_succeeded(sync, cluster)


def has_ready_pods(cluster: ObservedCluster) -> bool:
    """`state` stays `ready` when a worker is lost, so the condition decides."""
    is_current = cluster.status.observed_generation == cluster.cluster.meta.generation
    if cluster.cluster.spec.suspend:
        return False
    return is_current and cluster.is_ready and cluster.status.is_condition_true("Ready")


def serial(cluster: Meta) -> int:
    return cluster.number(labels.SERIAL) or 0


def is_derived(parent: Parent, kind: Kind, child: Meta) -> bool:
    return child.has_own_name_hash and child.labels.get(labels.POOL) == parent.name


def _rank(sync: Sync, job: Meta) -> tuple[int, datetime, str]:
    return rank(priority_of(job), job.creation_timestamp or sync.now, job.name)
