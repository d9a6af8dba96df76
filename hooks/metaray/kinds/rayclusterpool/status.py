"""A pool's status: its counts, its queue, and what it waits for."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayclusterpool import FRONT, QueuedJob, RayClusterPoolSpec
from metaray.kinds.rayclusterpool.pool import Pool
from metaray.kinds.rayjob.hand_over.order import priority_of
from metaray.kube import labels

_LISTED = {*range(1, FRONT + 1), *(step * 10**power for power in range(1, 6) for step in (2, 5, 10))}
_NAMED = 10


def count(pool: Pool) -> None:
    """As things are before this answer is applied."""
    sync, status, holders = pool.sync, pool.status, pool.holders
    for cluster in sorted(holders.keys() - status.holders.keys()):
        pool.draft.event("HandedOver", f"RayCluster {cluster} has gone to RayJob {holders[cluster]}")
    status.spare, status.ready = len(pool.spares), len([spare for spare in pool.spares if pool.is_ready(spare)])
    status.in_use, status.holders, status.queued = len(holders), holders, len(pool.queue)
    status.queue = [
        QueuedJob(
            position=position,
            name=job.name,
            creation_time=job.creation_timestamp or sync.stamp,
            priority=priority_of(job),
        )
        for position, job in enumerate(pool.queue, 1)
        if position in _LISTED
    ]
    status.selector = f"{labels.POOL}={sync.meta.name}"


def wait_of(pool: Pool, spec: RayClusterPoolSpec) -> Wait | None:
    unready = [wait for wait in map(pool.not_ready, pool.spares) if wait]
    if stuck := next((wait for wait in unready if wait.cause.needs_a_person), None):
        return stuck
    held = [pool.admission(spare) for spare in pool.spares if not pool.is_ready(spare)]
    if held and all(held):
        return held[0]
    if building := next(filter(pool.is_building, pool.spares), None):
        return pool.not_ready(building)
    if not all(map(pool.is_ready, pool.spares)) or any(change.action == "Create" for change in pool.draft.changes):
        return Wait(Cause.STARTING, "A cluster of the pool is starting")
    if pool.queue and not pool.spares and spec.max_clusters is not None:
        return Wait(Cause.POOL_FULL, f"The pool is at its limit, maxClusters: {spec.max_clusters}{_held_by(pool)}")
    return None


def _held_by(pool: Pool) -> str:
    jobs = [f"rayjob/{name}" for name in sorted(set(pool.holders.values()))]
    if not jobs:
        return ""
    more = f" and {len(jobs) - _NAMED} more" if len(jobs) > _NAMED else ""
    return f". It is held by {', '.join(jobs[:_NAMED])}{more}"


def report_readiness(pool: Pool, wait: Wait | None, *, is_idle: bool) -> None:
    """A pool that refills beside its jobs is doing its work."""
    status = pool.status
    if wait and (wait.cause.needs_a_person or not (status.ready or status.in_use)):
        status.set_condition("Ready", False, wait.cause.value, wait.message, pool.sync.now)
    elif is_idle:
        if (old := status.condition("Ready")) and old.reason != "Idle":
            pool.draft.event("Idle", "No job has come within idleTimeoutSeconds, so the spares go")
        status.set_condition("Ready", True, "Idle", "The pool is idle, so it has no spares", pool.sync.now)
    else:
        status.set_condition("Ready", True, "TakesJobs", "The pool takes jobs", pool.sync.now)
