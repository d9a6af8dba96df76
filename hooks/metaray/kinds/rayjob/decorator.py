"""The decorator of RayJobs. Its labels show a job to the janitor or to a pool. One hook serves both, to save calls."""

from metaray.kinds.rayjob.cleanup import expiry
from metaray.kinds.rayjob.hand_over import queue
from metaray.kube import labels
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync


def decide(sync: Sync) -> Answer:
    body = expiry.label(sync).body
    pool = queue.awaited_pool(sync, sync.parent)
    if pool or labels.QUEUED_FOR in sync.meta.labels:
        body["labels"] = body.get("labels", {}) | {labels.QUEUED_FOR: pool}
    return Answer(body)
