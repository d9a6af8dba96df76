"""The finalize hook of a RayCluster. Most clusters have nothing to clean up, and go at once."""

from metaray.api.raycluster import RayClusterSpec, RayClusterStatus
from metaray.kinds.raycluster.cleanup import idle_finalizer, redis
from metaray.kinds.raycluster.features import fault_tolerance
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.protocol.response import Answer
from metaray.reconcile import events, lifecycle, sync_errors
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def decide(sync: Sync) -> Answer:
    status, draft = RayClusterStatus.from_stored(sync.parent.status), Draft(sync)
    spec, waits = sync.spec(RayClusterSpec).model, []
    if spec and spec.head_group_spec.containers:
        cluster = Cluster(sync.meta, spec, sync.settings)
        has_keys = fault_tolerance.uses_redis(cluster) and sync.settings.enable_gcs_ft_redis_cleanup
        waits = [redis.clean(sync, draft, cluster) if has_keys else None, idle_finalizer.remove(sync, draft, cluster)]
    if not (waiting := next(filter(None, waits), None)):
        return lifecycle.release(sync, draft, sync.parent.status)
    refusal = sync_errors.track(sync, draft, status)
    wait = waiting.because(refusal.wait if refusal else None)
    status.state, status.reason = "", wait.message
    status.set_wait(wait, sync.now)
    status.set_condition("Ready", False, "Deleting", status.reason, sync.now)
    events.record(sync, draft, status, refusal)
    return draft.answer(lifecycle.stamped(sync, status), finalized=False)
