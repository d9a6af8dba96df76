"""Who gets which cluster. `rayjob/hand_over/` has the steps by which it goes there."""

from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayclusterpool.pool import Pool, is_fit, serial
from metaray.kinds.rayjob.hand_over import grant
from metaray.kube import kinds
from metaray.protocol.objects import Meta
from metaray.reconcile.draft import AT_ONCE

_MOST_READS = 40


def serve_queue(pool: Pool, recorded_serial: int | None) -> None:
    """Gives each ready spare to the first job. A spare's serial is stored first, or its name could come again."""
    ready = [spare for spare in pool.spares if pool.is_ready(spare) and serial(spare) <= (recorded_serial or 0)]
    reads = 0
    while ready and pool.queue:
        if not is_fit_now(pool, ready[0]):
            ready.pop(0)
            continue
        if reads == _MOST_READS:
            pool.draft.requeue_after(AT_ONCE)
            return
        reads += 1
        job = pool.queue.pop(0)
        if attempt := grant.waiting_attempt(pool.sync, job):
            spare = ready.pop(0)
            grant.give(pool.sync, pool.draft, spare, job, attempt)
            pool.spares.remove(spare)


def is_fit_now(pool: Pool, spare: Meta) -> bool:
    return is_fit(pool.sync, ObservedCluster.of(pool.sync, pool.sync.get_object(kinds.RAY_CLUSTER, spare.name)))
