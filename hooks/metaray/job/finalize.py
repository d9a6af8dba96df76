"""The finalize hook of a RayJob. It frees the cluster itself, since another finalizer may keep the RayJob for long."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobSpec, RayJobStatus
from metaray.decision import lifecycle
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.job import status as reports
from metaray.job import stop
from metaray.job.rayjob import RayJob
from metaray.protocol.response import Answer

_TIMEOUT = timedelta(seconds=30)
_LIMIT = timedelta(minutes=2)


def decide(sync: Sync) -> Answer:
    status, draft = RayJobStatus.salvage(sync.parent.status), Draft(sync)
    spec = sync.spec(RayJobSpec).model
    since = sync.meta.deletion_timestamp or sync.now
    if lifecycle.is_being_collected(sync):
        waiting: Wait | None = Wait(Cause.TERMINATING, "Waiting for the garbage collector")
    else:
        last_chance = since + timedelta(seconds=stop.STOP_SECONDS)
        waiting = stop.stop_in_ray(RayJob(sync, draft, spec, status)) if spec and sync.now < last_chance else None
        draft.wake_at(last_chance if waiting else None)
        waiting = waiting or lifecycle.drop_children(sync, draft, "the job is being deleted", _TIMEOUT)
    is_stuck = sync.now >= since + _LIMIT and (bool(status.pending_child) or lifecycle.is_being_collected(sync))
    if waiting and not is_stuck:
        draft.wake_at(since + _LIMIT)
        return draft.answer(reports.report(sync, draft, status, waiting), finalized=False)
    if is_stuck:
        return lifecycle.release(sync, draft, sync.parent.status)
    deleting = Wait(Cause.TERMINATING, "The job is being deleted")
    return lifecycle.release(sync, draft, reports.report(sync, draft, status, deleting))
