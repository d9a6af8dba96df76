"""The decorator that takes a settled job's submitter out of Metacontroller's memory.

The Job stays, with its pod and that pod's log. The proxy leaves whatever has the label out of Metacontroller's cache.
"""

from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import OwnerReference, first_name
from metaray.protocol.response import Answer
from metaray.reconcile import backoff
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import Sync

SELECTOR = {labels.ORIGIN_KIND: kinds.RAY_JOB.name, labels.CONTROLLER_UID: None}
_FIRST_WAIT_SECONDS = 30


def decide(sync: Sync) -> Answer:
    """Nothing tells us when the RayJob settles, so we ask again, and more seldom as the Job gets older."""
    job, owner = sync.parent, sync.meta.controller
    if not owner or job.metadata.is_terminating or not sync.settings.serves(sync.meta.namespace):
        return Answer({})
    if not job.true_condition("Complete", "Failed") or not _has_settled(sync, owner):
        again = backoff.retry_time(sync.meta.creation_timestamp or sync.now, sync.now, _FIRST_WAIT_SECONDS)
        return Answer({"resyncAfterSeconds": -sync.seconds_since(again)})
    body: Json = {"labels": {labels.ARCHIVED: "true"}}
    # Metacontroller's copy of the Job doubles its size. All that is still read there is which container is ours.
    if helper_pods.container_of(job) == first_name(dig(job.spec, "template", "spec", "containers")):
        body["annotations"] = {labels.LAST_APPLIED: None}
    return Answer(body | {"resyncAfterSeconds": _FIRST_WAIT_SECONDS})  # Metacontroller swallows a conflict


def _has_settled(sync: Sync, owner: OwnerReference) -> bool:
    rayjob = sync.facts.ask(Get(kinds.RAY_JOB, sync.meta.namespace, owner.name, metadata_only=True))
    return dig(rayjob, "metadata", "uid") == owner.uid and bool(dig(rayjob, "metadata", "labels", labels.SETTLED))
