"""What a RayJob does next. One pass goes through as many states as it can."""

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import ENDING, State
from metaray.kinds.rayjob import stop_request
from metaray.kinds.rayjob.attempt import attempt_spec, deadlines, records, status_backup
from metaray.kinds.rayjob.hand_over import receipt
from metaray.kinds.rayjob.output import saving
from metaray.kinds.rayjob.rayjob import STARTING, UNDER_WAY, RayJob
from metaray.kinds.rayjob.sources import under_kueue
from metaray.kinds.rayjob.states import ending, initializing, running
from metaray.kinds.rayjob.submission import inputs
from metaray.kube import kinds
from metaray.reconcile.draft import AT_ONCE

_WITHOUT_ATTEMPT = (State.NEW, State.SUSPENDED)


def advance(rayjob: RayJob) -> None:
    status_backup.restore(rayjob)
    if rayjob.state in ENDING and rayjob.is_recorded():
        ending.tear_down(rayjob)
        stop_request.cut_the_pause_short(rayjob)
    if rayjob.state in _WITHOUT_ATTEMPT:
        _start(rayjob)
    if rayjob.state in UNDER_WAY:
        _work(rayjob)
    if rayjob.status.attempt_is_over and not rayjob.is_recorded():
        saving.send_if_complete(rayjob)
        rayjob.draft.requeue_after(AT_ONCE)
    elif rayjob.status.is_finished:
        ending.clean_up(rayjob)
    receipt.drop_unneeded(rayjob)
    stop_request.acknowledge(rayjob)
    if rayjob.state not in STARTING:
        rayjob.status.clear_condition(inputs.FOUND)
    if rayjob.state not in _WITHOUT_ATTEMPT:
        rayjob.status.attempt_spec = attempt_spec.of(rayjob.spec)
        status_backup.keep(rayjob)


def _start(rayjob: RayJob) -> None:
    if stop_request.is_made(rayjob.sync.meta):
        # An answer whose status was not stored may have begun this attempt, so it is ended as any other is.
        rayjob.begin(rayjob.status.attempt + 1)
        return
    if not rayjob.has_valid_spec:
        return
    if under_kueue.holds_the_new_job(rayjob):
        rayjob.begin(1)
        rayjob.refuse(under_kueue.refusal(rayjob))
    elif rayjob.spec.suspend:
        rayjob.enter(State.SUSPENDED)
        rayjob.waiting = Wait(Cause.SUSPENDED, "The job is suspended")
        rayjob.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job is suspended")
    elif not rayjob.status.attempt and (predecessor := status_backup.predecessor(rayjob)):
        status_backup.wait_for(rayjob, *predecessor)
    else:
        rayjob.begin(rayjob.status.attempt + 1)
        rayjob.draft.event("StartedAttempt", f"Attempt {rayjob.status.attempt} has begun, {rayjob.source.place()}")


def _work(rayjob: RayJob) -> None:
    for job in rayjob.sync.children.of(kinds.JOB).values():
        if not rayjob.is_of_this_attempt(job.metadata):
            rayjob.draft.drop(kinds.JOB, job.metadata, "it belongs to an earlier attempt")
    if rayjob.state == State.INITIALIZING:
        initializing.follow_edit(rayjob)
    if rayjob.cluster:
        rayjob.status.ray_cluster_status = rayjob.cluster.status.summary()
        records.note_cluster(rayjob.status, rayjob.cluster.status, rayjob.status.start_time)
    if rayjob.state in STARTING:
        initializing.catch_up(rayjob)
    if rayjob.state in STARTING:
        _interrupt_if_due(rayjob)
    if rayjob.state in STARTING and rayjob.has_valid_spec:
        initializing.advance(rayjob)
    if rayjob.state == State.RUNNING:
        _watch(rayjob)


def _watch(rayjob: RayJob) -> None:
    """Ray is asked first: a job that has ended there keeps its outcome, whatever came while we were not looking."""
    reply = running.read_ray(rayjob)
    records.ensure_current(rayjob.status)
    if rayjob.state == State.RUNNING:
        _interrupt_if_due(rayjob)
    if rayjob.state == State.RUNNING:
        running.advance(rayjob, reply)
    if rayjob.state == State.RUNNING and not rayjob.has_ended_in_ray:
        rayjob.source.maintain()
        saving.send_if_endangered(rayjob)


def _interrupt_if_due(rayjob: RayJob) -> None:
    if stop_request.is_made(rayjob.sync.meta) and not rayjob.has_ended_in_ray:
        stop_request.carry_out(rayjob)
    elif rayjob.spec.suspend and not rayjob.has_ended_in_ray:
        rayjob.suspend()
    elif under_kueue.holds_its_children(rayjob):
        rayjob.refuse(under_kueue.refusal(rayjob))
    else:
        deadlines.enforce(rayjob)
