"""Deleting a finished RayJob, which its own hook cannot do.

A decorator labels the job once it is due. The janitor then adopts it by that label, and omits it from its answer.
"""

from datetime import datetime

from metaray.api.rayjob import RayJobStatus
from metaray.kinds.rayjob.attempt import attempt_spec
from metaray.kinds.rayjob.cleanup import download, rules, settling
from metaray.kinds.rayjob.validation import VALIDATOR
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.protocol.response import Answer
from metaray.reconcile.sync import Sync


def expires_at(sync: Sync, job: Object) -> datetime | None:
    status = RayJobStatus.from_stored(job.status)
    as_parent = sync.about(job)
    if not status.is_finished or not as_parent.is_ours:
        return None
    validated = VALIDATOR.validate(as_parent)
    if download.is_pending(validated.spec, status):
        return None
    spec = attempt_spec.in_force(validated, status)
    return rules.schedule(spec, status, sync.settings).get("DeleteSelf") if spec else None


def recorded_expiry(sync: Sync, job: Object, status: RayJobStatus) -> datetime | None:
    """The same as of the job's last sync. It is far cheaper, since it validates no spec."""
    spec = attempt_spec.stored(status)
    if not spec or download.is_pending(spec, status):
        return expires_at(sync, job)
    return rules.schedule(spec, status, sync.settings).get("DeleteSelf")


def label(sync: Sync) -> Answer:
    """The decorator's hook. It may see a stale job, since the janitor decides on the live one."""
    job = sync.parent
    if job.metadata.is_terminating:
        return Answer({})
    owner = job.metadata.controller
    if settling.is_settled(job):
        moment = recorded_expiry(sync, job, RayJobStatus.from_stored(job.status))
    else:
        moment = expires_at(sync, job)
    if moment and moment <= sync.now and (not owner or owner.kind == kinds.JANITOR.name):
        return Answer({"labels": {labels.EXPIRED: "true"}})
    body: Json = {"labels": {labels.EXPIRED: None}} if labels.EXPIRED in job.metadata.labels else {}
    if moment and moment > sync.now:
        body["resyncAfterSeconds"] = 0.01 - sync.seconds_since(moment)
    return Answer(body)
