"""A user's request to stop a job for good: the annotation `metaray.io/stop`.

Its value is the job's UID, so a copy of the job is not stopped. The job ends as `Failed`, as after a deadline. So its
cleanup for a failure applies, and no tool takes it for a success.
"""

from metaray.api.causes import Cause
from metaray.api.rayjob import State
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import labels
from metaray.protocol.objects import Meta

ACKNOWLEDGED = "StopRequested"
"""The condition of a job that has yet to end. By it, a command tells a stop under way from one that nobody has seen."""


def is_made(meta: Meta) -> bool:
    return labels.STOP in meta.annotations and meta.annotations[labels.STOP] == meta.uid


def carry_out(rayjob: RayJob) -> None:
    """For an attempt that is under way."""
    when = "" if rayjob.may_have_reached_ray() else f", before attempt {rayjob.status.attempt} had a driver"
    rayjob.stop(f"The job was stopped on request{when}")


def cut_the_pause_short(rayjob: RayJob) -> None:
    """Once a failed attempt is torn down, the next would wait for its back-off, or for a valid spec."""
    if not is_made(rayjob.sync.meta) or rayjob.state != State.RETRYING:
        return
    is_forgotten = not rayjob.status.job_id and not rayjob.status.ray_cluster_name
    if is_forgotten and (not rayjob.waiting or rayjob.waiting.cause is Cause.RETRY_BACK_OFF):
        rayjob.waiting = None
        rayjob.enter(State.NEW)


def acknowledge(rayjob: RayJob) -> None:
    if is_made(rayjob.sync.meta) and not rayjob.status.is_finished:
        message = "The attempt is ending, and no other follows"
        rayjob.status.set_condition(ACKNOWLEDGED, True, "AttemptIsEnding", message, rayjob.sync.now)
    else:
        rayjob.status.clear_condition(ACKNOWLEDGED)
