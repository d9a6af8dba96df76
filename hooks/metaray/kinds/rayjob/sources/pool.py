"""`clusterSelector` with a pool: each attempt is handed a running cluster, which then is a child like any other."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayclusterpool import FRONT, RayClusterPoolStatus
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.rayjob.hand_over import order, receipt
from metaray.kinds.rayjob.sources.base import ClusterSource
from metaray.kube import kinds, labels, names
from metaray.reconcile.draft import AT_ONCE

_SLOWEST_POLL_SECONDS = 120


class PoolCluster(ClusterSource):
    @staticmethod
    def problems(spec: RayJobSpec) -> Iterator[Problem]:
        if not names.is_dns_1123(spec.pool):
            yield Problem(("clusterSelector", labels.POOL), "must name a RayClusterPool of the job's own namespace")
        if labels.CLUSTER in spec.cluster_selector:
            yield Problem(("clusterSelector", labels.CLUSTER), f"cannot be combined with {labels.POOL}")

    def name_for(self, attempt: int) -> str:
        return ""

    def place(self) -> str:
        return f"in the queue of RayClusterPool {self.rayjob.spec.pool}"

    def acquire(self) -> None:
        rayjob = self.rayjob
        if not rayjob.status.ray_cluster_name:
            receipt.take_cluster(rayjob)
        name = rayjob.status.ray_cluster_name
        if not name:
            self._wait_in_the_queue()
            return
        loss = None if rayjob.cluster else self.loss_by_deletion()
        if loss:
            rayjob.fail(loss)
        elif not receipt.is_stored(rayjob):
            rayjob.waiting = Wait(Cause.SUBMITTING, f"The job is being sent to RayCluster {name}")
            rayjob.draft.requeue_after(AT_ONCE)

    def is_settled(self) -> bool:
        return receipt.is_stored(self.rayjob)

    def absence(self) -> Wait:
        return Wait(Cause.QUEUED, f"Waiting for a cluster of RayClusterPool {self.rayjob.spec.pool}")

    def _wait_in_the_queue(self) -> None:
        """Only the front of the queue gets an exact place, so that one job's end does not rewrite the status of all."""
        rayjob, name = self.rayjob, self.rayjob.spec.pool
        eager_seconds = min(max(rayjob.attempt_seconds / 30, 1), 10)
        pool = rayjob.sync.get_object(kinds.RAY_CLUSTER_POOL, name)
        if not pool or pool.metadata.is_terminating:
            if pool or rayjob.sync.is_missing(kinds.RAY_CLUSTER_POOL, name):
                rayjob.waiting = Wait(Cause.NOT_FOUND, f"RayClusterPool {name} does not exist")
            else:
                rayjob.waiting = self.absence()
            rayjob.draft.poll_after(eager_seconds)
            return
        status = RayClusterPoolStatus.from_stored(pool.status)
        ahead = self._count_ahead(status)
        if ahead < FRONT:
            rayjob.waiting = self._at_the_front(status)
            rayjob.draft.poll_after(eager_seconds)
        else:
            rayjob.waiting = self._further_back(status, ahead)
            rayjob.draft.poll_after(min(ahead, _SLOWEST_POLL_SECONDS))

    def _count_ahead(self, pool: RayClusterPoolStatus) -> int:
        """At least that many, since the status lists only some."""
        rayjob = self.rayjob
        own = order.rank(rayjob.spec.priority, rayjob.sync.meta.creation_timestamp or rayjob.sync.now, rayjob.name)
        others = [entry for entry in pool.queue if entry.name != rayjob.name]
        ahead = [entry for entry in others if order.rank(entry.priority, entry.creation_time, entry.name) < own]
        return max((entry.position for entry in ahead), default=0)

    def _at_the_front(self, pool: RayClusterPoolStatus) -> Wait:
        place = self.absence().message
        position = next((entry.position for entry in pool.queue if entry.name == self.rayjob.name), None)
        if position:
            place += f", at position {position} of its queue"
        if not pool.wait:
            return Wait(Cause.QUEUED, place)
        if pool.wait.cause.needs_a_person:
            return Wait(Cause.QUEUED, place).because(pool.wait)
        return Wait(Cause.QUEUED, f"{place}. {pool.wait.message}")

    def _further_back(self, pool: RayClusterPoolStatus, ahead: int) -> Wait:
        queued = Wait(Cause.QUEUED, f"{self.absence().message}, behind at least {ahead} other jobs")
        if pool.wait and pool.wait.cause.needs_a_person:
            return queued.because(Wait(pool.wait.cause, f"The pool cannot go on ({pool.wait.cause})"))
        return queued
