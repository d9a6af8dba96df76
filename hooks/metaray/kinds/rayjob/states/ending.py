"""What follows an attempt: its driver is stopped, its output is saved, and only then does anything of it go."""

from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import SAVING_OUTPUT, STOPPING, State
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.rayjob.attempt import failure_policy
from metaray.kinds.rayjob.cleanup import deletion, download
from metaray.kinds.rayjob.output import saving
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import stop
from metaray.kube import kinds, labels
from metaray.reconcile import lifecycle

_STOP_BEFORE_DELETION_SECONDS = 15
"""A cluster that is due to go waits no longer for its driver to stop, since its deletion ends that too."""
_RECHECK_SECONDS = 0.5


def clean_up(rayjob: RayJob) -> None:
    """For a job that has finished."""
    _stop_the_driver(rayjob)
    is_held = download.hold(rayjob)
    frees_the_cluster = not is_held and rayjob.source.is_child and bool(deletion.due_policies(rayjob))
    is_wound_down = _save_once_stopped(rayjob, may_give_up=frees_the_cluster)
    rayjob.submitter.withdraw()
    deletion.apply(rayjob, may_delete=is_wound_down and not is_held)
    rayjob.source.release()
    rayjob.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job has no cluster")


def tear_down(rayjob: RayJob) -> None:
    """For a retry or a suspension. It runs to its end whatever `suspend` now says, so attempts never overlap."""
    status, is_retry = rayjob.status, rayjob.state == State.RETRYING
    _stop_the_driver(rayjob)
    is_wound_down = _save_once_stopped(rayjob, may_give_up=rayjob.source.is_child)
    if not is_retry and status.job_status == "SUCCEEDED":
        rayjob.complete(message="The job succeeded before it could be stopped")
        return
    if not is_wound_down:
        return
    rayjob.waiting = _drop_everything(rayjob) or rayjob.waiting
    if rayjob.waiting:
        return
    rayjob.forget_attempt()
    if not is_retry:
        rayjob.enter(State.SUSPENDED)
        return
    due = None if rayjob.spec.suspend else failure_policy.next_attempt_time(rayjob.spec, status)
    if due and rayjob.sync.now < due:
        rayjob.draft.requeue_at(due)
        message = f"Attempts keep failing quickly, so attempt {status.attempt + 1} begins at {timestamp(due)}"
        rayjob.waiting = Wait(Cause.RETRY_BACK_OFF, message)
    elif rayjob.has_valid_spec:
        rayjob.enter(State.NEW)


def _stop_the_driver(rayjob: RayJob) -> None:
    status = rayjob.status
    # A lost status takes the condition with it, and on a shared cluster the next attempt would run beside this one.
    is_in_doubt = not rayjob.source.is_child and not status.is_finished
    if status.is_stopping or status.condition(STOPPING) or is_in_doubt:
        rayjob.waiting = stop.stop_in_ray(rayjob)


def _save_once_stopped(rayjob: RayJob, *, may_give_up: bool) -> bool:
    """Saves the output when its time has come, and returns whether the attempt's children may go."""
    if rayjob.status.is_stopping:
        if not may_give_up:
            return False
        if rayjob.cluster and not rayjob.draft.run_timer(STOPPING, _STOP_BEFORE_DELETION_SECONDS).has_run_out:
            return False
    saving.save(rayjob)
    return not rayjob.status.condition(SAVING_OUTPUT)


def _drop_everything(rayjob: RayJob) -> Wait | None:
    if waiting := lifecycle.drop_children(rayjob.sync, rayjob.draft, f"the job is {rayjob.state.lower()}"):
        return waiting
    cluster = rayjob.status.ray_cluster_name
    if not cluster or not rayjob.source.is_child:
        return None
    if pod := helper_pods.first_unfinished(rayjob.sync, {labels.CLUSTER: cluster}):
        rayjob.draft.requeue_after(_RECHECK_SECONDS)
        return Wait(Cause.TERMINATING, f"Waiting for pod {pod.name} to go")
    return None
