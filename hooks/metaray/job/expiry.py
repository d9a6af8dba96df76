"""Deleting a finished RayJob, which its own hook cannot do.

A decorator labels the job once it is due. The janitor then adopts it by that label, and omits it from its answer.
"""

from dataclasses import replace
from datetime import datetime

from metaray.api.base import timestamp
from metaray.api.rayjob import RayJobStatus
from metaray.decision.facts import Get
from metaray.decision.sync import Sync
from metaray.job import deletion_strategy
from metaray.job.validation import VALIDATOR
from metaray.kube import kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.protocol.request import Parent
from metaray.protocol.response import Answer

BATCH = 200
"""How many jobs one sync of the janitor deletes. It reads each one live, and all its reads share one deadline."""


def expires_at(sync: Sync, job: Object) -> datetime | None:
    status = RayJobStatus.salvage(job.status)
    as_parent = replace(sync, parent=Parent(metadata=job.metadata, spec=job.spec, status=job.status))
    if not status.is_finished or not as_parent.is_ours:
        return None
    spec = VALIDATOR.validate(as_parent).valid_spec
    return deletion_strategy.schedule(spec, status, sync.settings).get("DeleteSelf") if spec else None


def label(sync: Sync) -> Answer:
    """The decorator's hook. It may see a stale job, since the janitor decides on the live one."""
    job = sync.parent
    if job.metadata.is_terminating:
        return Answer({})
    moment, owner = expires_at(sync, job), job.metadata.controller
    if moment and moment <= sync.now and (not owner or owner.kind == kinds.JANITOR.name):
        return Answer({"labels": {labels.EXPIRED: "true"}})
    body: Json = {"labels": {labels.EXPIRED: None}} if labels.EXPIRED in job.metadata.labels else {}
    if moment and moment > sync.now:
        body["resyncAfterSeconds"] = 0.01 - sync.seconds_since(moment)
    return Answer(body)


def sweep(sync: Sync) -> Answer:
    """The janitor's hook. The label alone deletes nothing: it can be copied, and the TTL can have been raised."""
    kept, changes, checked = [], [], 0
    for seen in sync.children.of(kinds.RAY_JOB).values():
        if seen.metadata.is_terminating:
            continue
        if checked >= BATCH or not _expired(sync, seen):
            kept.append(_stub(seen))
            continue
        checked += 1
        found = sync.facts.ask(Get(kinds.RAY_JOB, seen.metadata.namespace, seen.name))
        job = seen if sync.facts.offline else Object.model_validate(found) if found else None
        if not job or job.metadata.is_terminating or job.metadata.uid != seen.metadata.uid:
            continue
        if moment := _expired(sync, job):
            changes.append(f"Delete RayJob {job.metadata.namespace}/{job.name}: it expired at {timestamp(moment)}")
        else:
            kept.append(_stub(job))
    recheck = {"resyncAfterSeconds": 1 if checked >= BATCH else 5} if changes or kept else {}
    return Answer({"status": {}, "children": kept, **recheck}, changes)


def _expired(sync: Sync, job: Object) -> datetime | None:
    moment = expires_at(sync, job)
    return moment if moment and moment <= sync.now else None


def _stub(job: Object) -> Json:
    stub = kinds.RAY_JOB.new(job.name)
    stub["metadata"]["namespace"] = job.metadata.namespace
    return stub
