"""A job on a pool: its wait in the queue, and the cluster that it is handed."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayclusterpool import FRONT, RayClusterPoolStatus
from metaray.api.rayjob import RayJobStatus, State
from metaray.kinds.rayjob import attempts
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import lost
from metaray.kinds.rayjob.validation import VALIDATOR
from metaray.kube import kinds, labels
from metaray.protocol.objects import Object
from metaray.reconcile.draft import AT_ONCE
from metaray.reconcile.sync import Sync

_SLOWEST_POLL_SECONDS = 120


def awaited_pool(sync: Sync, job: Object) -> str | None:
    """The pool from which a job's stored status says that it needs a cluster."""
    if job.status.get("jobDeploymentStatus") != State.INITIALIZING or job.status.get("rayClusterName"):
        return None
    as_parent = sync.about(job)
    spec = VALIDATOR.validate(as_parent).valid_spec if as_parent.is_ours and not job.metadata.is_terminating else None
    return spec.pool if spec and spec.pool and not spec.suspend else None


def holds_a_cluster(rayjob: RayJob) -> bool:
    """Whether the attempt may go on. Its cluster is stored first, so that it can never come to use a second."""
    status, stored = rayjob.status, RayJobStatus.from_stored(rayjob.sync.parent.status)
    if not status.ray_cluster_name and (handed := _handed(rayjob)):
        rayjob.use_cluster(handed)
        attempts.current(status).cluster_ready_time = rayjob.sync.stamp
        rayjob.draft.event("TookRayCluster", f"Attempt {status.attempt} has RayCluster {handed}, from its pool")
    if not status.ray_cluster_name:
        rayjob.waiting = _in_the_queue(rayjob)
    elif not rayjob.cluster and (deleted := lost.deleted_cluster(rayjob)):
        rayjob.fail(deleted)
    elif stored.ray_cluster_name != status.ray_cluster_name:
        rayjob.waiting = Wait(Cause.SUBMITTING, f"The job is being sent to RayCluster {status.ray_cluster_name}")
        rayjob.draft.requeue_after(AT_ONCE)
    else:
        return True
    return False


def drop_unneeded(rayjob: RayJob) -> None:
    """A cluster can arrive just after its attempt has ended, and is never kept for another."""
    stored = RayJobStatus.from_stored(rayjob.sync.parent.status)
    has_no_need = stored.ray_cluster_name or stored.is_finished or stored.job_deployment_status == State.SUSPENDED
    for cluster in (cluster.metadata for cluster in rayjob.sync.children.of(kinds.RAY_CLUSTER).values()):
        number = cluster.number(labels.ATTEMPT) or 0
        is_in_use = cluster.name in (stored.ray_cluster_name, rayjob.status.ray_cluster_name)
        if labels.POOL in cluster.labels and not is_in_use and (has_no_need or number < stored.attempt):
            rayjob.draft.drop(kinds.RAY_CLUSTER, cluster, "the attempt that it was meant for does not need it")


def _handed(rayjob: RayJob) -> str:
    clusters = (cluster.metadata for cluster in rayjob.sync.children.of(kinds.RAY_CLUSTER).values())
    return min((c.name for c in clusters if rayjob.is_of_this_attempt(c) and not c.is_terminating), default="")


def _in_the_queue(rayjob: RayJob) -> Wait:
    """Only the front of the queue gets an exact place, so that one job's end does not rewrite the status of all."""
    sync, name = rayjob.sync, rayjob.spec.pool
    pool = sync.get_object(kinds.RAY_CLUSTER_POOL, name)
    waited = sync.seconds_since(rayjob.status.start_time or sync.now)
    eager = min(max(waited / 30, 1), 10)
    if not pool or pool.metadata.is_terminating:
        rayjob.draft.poll_after(eager)
        if not pool and not sync.is_missing(kinds.RAY_CLUSTER_POOL, name):
            return rayjob.source.absence("")
        return Wait(Cause.NOT_FOUND, f"RayClusterPool {name} does not exist")
    status, own = RayClusterPoolStatus.from_stored(pool.status), (sync.meta.creation_timestamp or sync.now, rayjob.name)
    position = next((entry.position for entry in status.queue if entry.name == rayjob.name), None)
    ahead = max((entry.position for entry in status.queue if (entry.creation_time, entry.name) < own), default=0)
    is_in_front = ahead < FRONT
    rayjob.draft.poll_after(eager if is_in_front else min(ahead, _SLOWEST_POLL_SECONDS))
    exact = f", at position {position} of its queue" if position else ""
    place = rayjob.source.absence("").message + (exact if is_in_front else f", behind at least {ahead} other jobs")
    obstacle = status.wait
    if obstacle and obstacle.cause.needs_a_person:
        brief = Wait(obstacle.cause, f"The pool cannot go on ({obstacle.cause})")
        return Wait(Cause.QUEUED, place).because(obstacle if is_in_front else brief)
    return Wait(Cause.QUEUED, f"{place}. {obstacle.message}" if obstacle and is_in_front else place)
