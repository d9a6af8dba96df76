"""The deletion of a RayJob. It frees the cluster itself, since another finalizer may keep the RayJob for long."""

from datetime import timedelta

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import RayJobStatus
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import stop
from metaray.reconcile import lifecycle
from metaray.reconcile.definition import Cleanup
from metaray.reconcile.draft import AT_ONCE, Draft
from metaray.reconcile.sync import Sync

_CHILD_TIMEOUT = timedelta(seconds=30)
_LIMIT_SECONDS = 120
_NOT_STOPPED = "DriverNotStopped"


def clean_up(sync: Sync, draft: Draft, status: RayJobStatus, rayjob: RayJob | None) -> Cleanup:
    if lifecycle.is_being_collected(sync):
        waiting: Wait | None = Wait(Cause.TERMINATING, "Waiting for the garbage collector")
    else:
        waiting = _stop_driver(rayjob) if rayjob else None
        waiting = waiting or lifecycle.drop_children(sync, draft, "the job is being deleted", _CHILD_TIMEOUT)
    if not waiting:
        return Cleanup(Wait(Cause.TERMINATING, "The job is being deleted"), is_done=True)
    timer = draft.run_timer("Deletion", _LIMIT_SECONDS)
    if timer.has_run_out and (status.pending_child or lifecycle.is_being_collected(sync)):
        return Cleanup()
    return Cleanup.after(waiting)


def _stop_driver(rayjob: RayJob) -> Wait | None:
    """Only a shared cluster outlives the job. If its Ray cannot be made to stop the driver, an Event says so."""
    status = rayjob.status
    if rayjob.source.is_child or not rayjob.cluster or status.condition(_NOT_STOPPED):
        return None
    if (status.is_finished and not status.is_stopping) or not rayjob.may_have_reached_ray():
        return None
    waiting = stop.stop_in_ray(rayjob)
    if waiting and rayjob.draft.run_timer("Stopping", stop.STOP_SECONDS).has_run_out:
        message = f"Job {status.job_id} may still run on RayCluster {rayjob.cluster.name}. Stop it with `ray job stop`"
        status.set_condition(_NOT_STOPPED, True, "TimedOut", message, rayjob.sync.now)
        rayjob.draft.event(_NOT_STOPPED, message, is_warning=True)
        rayjob.draft.requeue_after(AT_ONCE)
    return waiting
