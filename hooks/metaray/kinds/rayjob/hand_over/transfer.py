"""Step 3: the decorator that moves a cluster from its pool to the job that the pool has chosen for it.

Metacontroller gives a child to the parent whose UID is in its label. So when that label changes, the pool releases the
cluster and the job adopts it. If the job goes in between, the cluster has no owner, and is left to the janitor.
"""

from metaray.kube import kinds, labels
from metaray.kube.json import dig
from metaray.protocol.objects import Meta
from metaray.protocol.response import Answer
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import Sync

SELECTOR = {labels.HOLDER_UID: None}
_RECHECK_SECONDS = 2


def decide(sync: Sync) -> Answer:
    cluster = sync.meta
    if not _is_under_way(cluster) or not sync.is_ours:
        return Answer({})
    job, owner = cluster.labels[labels.HOLDER_UID], cluster.controller
    if owner and owner.uid == job:
        return Answer({"labels": {labels.HANDED_OVER: "true"}})
    label_set = {labels.CONTROLLER_UID: job}
    if not owner and is_abandoned(sync, cluster):
        label_set[labels.EXPIRED] = "true"
    return Answer({"labels": label_set, "resyncAfterSeconds": _RECHECK_SECONDS})


def is_abandoned(sync: Sync, cluster: Meta) -> bool:
    if not _is_under_way(cluster):
        return False
    query = Get(kinds.RAY_JOB, cluster.namespace, cluster.labels.get(labels.HOLDER, ""))
    job = dig(sync.facts.ask(query), "metadata")
    if not job:
        return sync.facts.is_missing(query)
    adopts_nothing = "deletionTimestamp" in job or labels.SETTLED in job.get("labels", {})
    return job.get("uid") != cluster.labels[labels.HOLDER_UID] or adopts_nothing


def _is_under_way(cluster: Meta) -> bool:
    """Afterwards the labels are left alone, so a job may orphan its cluster, or get a new UID from a backup."""
    is_promised = labels.HOLDER_UID in cluster.labels and cluster.has_own_name_hash
    return is_promised and labels.HANDED_OVER not in cluster.labels and not cluster.is_terminating
