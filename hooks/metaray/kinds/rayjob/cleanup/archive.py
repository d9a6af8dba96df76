"""The decorator that takes a settled job's submitter out of Metacontroller's memory.

The Job stays, with its pod and that pod's log. The proxy leaves whatever has the label out of Metacontroller's cache.
"""

from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig
from metaray.protocol.objects import first_name, time_in
from metaray.protocol.response import Answer
from metaray.reconcile import backoff
from metaray.reconcile.facts import Get
from metaray.reconcile.sync import Sync

SELECTOR = {labels.ORIGIN_KIND: kinds.RAY_JOB.name, labels.CONTROLLER_UID: None}
_FIRST_WAIT_SECONDS = 2


def decide(sync: Sync) -> Answer:
    job, owner = sync.parent, sync.meta.controller
    end = job.true_condition("Complete", "Failed")
    if not end or not owner or job.metadata.is_terminating or not sync.settings.serves(sync.meta.namespace):
        return Answer({})
    rayjob = dig(sync.facts.ask(Get(kinds.RAY_JOB, sync.meta.namespace, owner.name, metadata_only=True)), "metadata")
    if not rayjob or rayjob.get("uid") != owner.uid:
        return Answer({})
    if labels.SETTLED not in rayjob.get("labels", {}):  # nothing tells us when it is
        again = backoff.retry_time(time_in(end.get("lastTransitionTime")) or sync.now, sync.now, _FIRST_WAIT_SECONDS)
        return Answer({"resyncAfterSeconds": -sync.seconds_since(again)})
    body: Json = {"labels": {labels.ARCHIVED: "true"}}
    # Metacontroller's copy of the Job doubles its size. All that is still read there is which container is ours.
    if helper_pods.container_of(job) == first_name(dig(job.spec, "template", "spec", "containers")):
        body["annotations"] = {labels.LAST_APPLIED: None}
    return Answer(body)
