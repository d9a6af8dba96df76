"""Who gets which cluster. The choice is a label on the cluster, so it is made once or not at all."""

from metaray.api.rayjob import RayJobStatus
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayclusterpool.pool import Pool, is_fit, serial
from metaray.kinds.rayjob import pool_queue
from metaray.kube import kinds, labels
from metaray.protocol.objects import Meta
from metaray.reconcile import unchanged
from metaray.reconcile.draft import AT_ONCE

_MOST_READS = 40


def serve_queue(pool: Pool, recorded_serial: int | None) -> None:
    """Gives each ready spare to the oldest job. A spare's serial is stored first, or its name could come again."""
    reads = 0
    for spare in [s for s in pool.spares if pool.is_ready(s) and serial(s) <= (recorded_serial or 0)]:
        if not pool.queue or not is_fit_now(pool, spare):
            continue
        while pool.queue and (reads := reads + 1) <= _MOST_READS:
            job = pool.queue.pop(0)
            if attempt := _waiting_attempt(pool, job):
                _grant(pool, spare, job, attempt)
                break
        if reads > _MOST_READS:
            pool.draft.requeue_after(AT_ONCE)
            return


def is_fit_now(pool: Pool, spare: Meta) -> bool:
    return is_fit(ObservedCluster.of(pool.sync, pool.sync.get_object(kinds.RAY_CLUSTER, spare.name)))


def _waiting_attempt(pool: Pool, job: Meta) -> int:
    """0 for a job whose label is behind its status."""
    live = pool.sync.get_object(kinds.RAY_JOB, job.name)
    if not live or live.metadata.uid != job.uid or pool_queue.awaited_pool(pool.sync, live) != pool.sync.meta.name:
        return 0
    return RayJobStatus.from_stored(live.status).attempt


def _grant(pool: Pool, spare: Meta, job: Meta, attempt: int) -> None:
    child = unchanged.own(kinds.RAY_CLUSTER.key, pool.sync.children.of(kinds.RAY_CLUSTER)[spare.name])
    label_set = {labels.HOLDER: job.name, labels.HOLDER_UID: job.uid, labels.ATTEMPT: str(attempt)}
    child["metadata"]["labels"] = child["metadata"].get("labels", {}) | label_set
    pool.draft.want(child, f"it goes to RayJob {job.name}")
    pool.spares.remove(spare)
