"""The decorator of RayJobs. Its labels show a job to the janitor or to a pool. One hook serves both, to save calls."""

from metaray.kinds.rayjob.cleanup import expiry
from metaray.kinds.rayjob.hand_over import queue
from metaray.kube.json import present
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync


def decide(sync: Sync) -> Answer:
    body = expiry.label(sync).body
    label_set, annotations = queue.metadata_for(sync)
    body |= present(labels=body.get("labels", {}) | label_set, annotations=annotations)
    return Answer(body)
