"""The customize hook of a RayClusterPool."""

from metaray.kube import kinds, labels
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync


def related(sync: Sync) -> Answer:
    """These objects are no children, and Metacontroller is to call us when they change."""
    label_set = {kinds.RAY_JOB: labels.QUEUED_FOR, kinds.RAY_CLUSTER: labels.POOL}
    rules = [
        {
            "apiVersion": kind.api_version,
            "resource": kind.plural,
            "labelSelector": {"matchLabels": {key: sync.meta.name}},
        }
        for kind, key in label_set.items()
    ]
    return Answer({"relatedResources": rules})
