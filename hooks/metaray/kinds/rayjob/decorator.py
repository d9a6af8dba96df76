"""The decorator of RayJobs. Its labels show a job to the janitor or to a pool, or hide it from its own controller.

One hook serves them all, to save calls. It reads nothing.
"""

from metaray.kinds.rayjob.cleanup import expiry, settling
from metaray.kinds.rayjob.hand_over import queue
from metaray.kube import labels
from metaray.kube.json import Json, present
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync


def decide(sync: Sync) -> Answer:
    body = expiry.label(sync).body
    queue_labels, annotations = queue.metadata_for(sync)
    label_set = body.get("labels", {}) | queue_labels
    if not label_set.get(labels.EXPIRED) and not sync.meta.is_terminating:  # such a job is about to go
        label_set |= _settled_label(sync)
    body |= present(labels=label_set, annotations=annotations)
    return Answer(body)


def _settled_label(sync: Sync) -> Json:
    if settling.is_settled(sync.parent):
        return {labels.SETTLED: "true"}
    return {labels.SETTLED: None} if labels.SETTLED in sync.meta.labels else {}
