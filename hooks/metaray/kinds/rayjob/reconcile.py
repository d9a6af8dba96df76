"""What a RayJob does next. One pass goes through as many states as it can."""

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import ENDING, State
from metaray.kinds.rayjob import (
    attempt_spec,
    attempts,
    deadlines,
    edits,
    ending,
    pool_queue,
    ray_cluster_spec,
    status_backup,
)
from metaray.kinds.rayjob.output import saving
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import initializing, running
from metaray.kinds.rayjob.submitter import submitter_status, working_dir
from metaray.kube import kinds

_STARTING = (State.INITIALIZING, State.WAITING)
_ACTIVE = (*_STARTING, State.RUNNING)


def advance(rayjob: RayJob) -> None:
    status_backup.restore(rayjob)
    if rayjob.state in ENDING and rayjob.is_recorded():
        ending.tear_down(rayjob)
    if rayjob.state in (State.NEW, State.SUSPENDED):
        _start(rayjob)
    if rayjob.state in _ACTIVE:
        _work(rayjob)
    if rayjob.status.attempt_is_over and not rayjob.is_recorded():
        saving.send_if_complete(rayjob)
    elif rayjob.status.is_finished:
        ending.clean_up(rayjob)
    pool_queue.drop_unneeded(rayjob)
    if rayjob.state not in _STARTING:
        rayjob.status.clear_condition(working_dir.FOUND)
    if rayjob.state not in (State.NEW, State.SUSPENDED):
        rayjob.status.attempt_spec = attempt_spec.of(rayjob.spec)
        status_backup.keep(rayjob)


def late_edits(rayjob: RayJob) -> list[Problem]:
    if rayjob.status.is_finished:
        return edits.held_back(rayjob)
    if rayjob.state not in _ACTIVE:
        return []
    submitter = submitter_status.observed_job(rayjob)
    made = [*([rayjob.cluster.cluster.meta] if rayjob.cluster else []), *([submitter.metadata] if submitter else [])]
    return edits.too_late(rayjob, [child for child in made if rayjob.sync.claims(child)])


def _start(rayjob: RayJob) -> None:
    if not rayjob.has_valid_spec:
        return
    if rayjob.spec.suspend:
        rayjob.enter(State.SUSPENDED)
        rayjob.waiting = Wait(Cause.SUSPENDED, "The job is suspended")
        rayjob.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job is suspended")
    elif not rayjob.status.attempt and (predecessor := status_backup.predecessor(rayjob)):
        rayjob.waiting = predecessor
    else:
        rayjob.begin(rayjob.status.attempt + 1)
        pool = rayjob.spec.pool
        where = f"in the queue of RayClusterPool {pool}" if pool else f"on RayCluster {rayjob.status.ray_cluster_name}"
        rayjob.draft.event("StartedAttempt", f"Attempt {rayjob.status.attempt} has begun, {where}")


def _work(rayjob: RayJob) -> None:
    for job in rayjob.sync.children.of(kinds.JOB).values():
        if not rayjob.is_of_this_attempt(job.metadata):
            rayjob.draft.drop(kinds.JOB, job.metadata, "it belongs to an earlier attempt")
    if rayjob.state == State.INITIALIZING:
        initializing.follow_edit(rayjob)
    if rayjob.cluster:
        rayjob.status.ray_cluster_status = rayjob.cluster.status.summary()
        attempts.note_cluster(rayjob.status, rayjob.cluster.status, rayjob.status.start_time)
    if rayjob.state in _STARTING:
        initializing.catch_up(rayjob)
    if rayjob.state in _STARTING:
        _work_on_the_start(rayjob)
    if rayjob.state == State.RUNNING:
        _watch(rayjob)


def _work_on_the_start(rayjob: RayJob) -> None:
    _interrupt_if_due(rayjob)
    if rayjob.state not in _STARTING or not rayjob.has_valid_spec:
        return
    if rayjob.spec.pool and not pool_queue.holds_a_cluster(rayjob):
        return
    ray_cluster_spec.ensure(rayjob)
    if working_dir.is_found(rayjob):
        initializing.advance(rayjob)


def _watch(rayjob: RayJob) -> None:
    """Ray is asked first: a job that has ended there keeps its outcome, whatever came while we were not looking."""
    reply = running.read_ray(rayjob)
    attempts.current(rayjob.status)
    if rayjob.state == State.RUNNING:
        _interrupt_if_due(rayjob)
    if rayjob.state == State.RUNNING:
        running.advance(rayjob, reply)
    if rayjob.state == State.RUNNING and not rayjob.has_ended_in_ray:
        ray_cluster_spec.ensure(rayjob)
        saving.send_if_endangered(rayjob)


def _interrupt_if_due(rayjob: RayJob) -> None:
    if rayjob.spec.suspend and not rayjob.has_ended_in_ray:
        rayjob.suspend()
    else:
        deadlines.enforce(rayjob)
