"""Step 2: the pool's choice. It is a label on the cluster, so it is made once or not at all."""

from metaray.api.rayjob import RayJobStatus
from metaray.kinds.rayjob.hand_over import queue
from metaray.kube import kinds, labels
from metaray.protocol.objects import Meta
from metaray.reconcile import unchanged
from metaray.reconcile.draft import Draft
from metaray.reconcile.sync import Sync


def waiting_attempt(pool_sync: Sync, job: Meta) -> int:
    """The number of the attempt that needs a cluster of this pool. It is 0 if the job's label is behind its status."""
    live = pool_sync.get_object(kinds.RAY_JOB, job.name)
    if not live or live.metadata.uid != job.uid:
        return 0
    spec = queue.waiting_spec(pool_sync, live)
    if not spec or spec.pool != pool_sync.meta.name:
        return 0
    return RayJobStatus.from_stored(live.status).attempt


def give(pool_sync: Sync, draft: Draft, spare: Meta, job: Meta, attempt: int) -> None:
    child = unchanged.own(kinds.RAY_CLUSTER.key, pool_sync.children.of(kinds.RAY_CLUSTER)[spare.name])
    holder = {labels.HOLDER: job.name, labels.HOLDER_UID: job.uid, labels.ATTEMPT: str(attempt)}
    child["metadata"]["labels"] = child["metadata"].get("labels", {}) | holder
    draft.want(child, f"it goes to RayJob {job.name}")
