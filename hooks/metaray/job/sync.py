"""The sync hook of a RayJob. One pass goes through as many states as it can."""

from datetime import datetime

from metaray.api.base import timestamp
from metaray.api.rayjob import ENDING, Mode, RayJobStatus, State
from metaray.cluster import helper_jobs
from metaray.decision import lifecycle, refusals
from metaray.decision.draft import Draft
from metaray.decision.sync import Sync
from metaray.job import deletion_strategy, ray_cluster_spec, record, running, starting, stop, submitter_end
from metaray.job import status as reports
from metaray.job.run import Run
from metaray.job.validation import read_job
from metaray.kube import kinds, labels
from metaray.protocol.response import Answer

_STARTING = (State.INITIALIZING, State.WAITING)
_ACTIVE = (*_STARTING, State.RUNNING)
_DEADLINES = ("DeadlineExceeded", "PreRunningDeadlineExceeded")


def decide(sync: Sync) -> Answer:
    status, draft, waiting = RayJobStatus.salvage(sync.parent.status), Draft(sync), ""
    spec, problems = read_job(sync)
    if spec and not problems:
        run = Run(sync, draft, spec, status)
        _advance(run)
        status, waiting = run.status, run.waiting
    elif status.job_deployment_status == State.NEW and sync.children.is_empty:
        status.job_deployment_status = status.reason = State.VALIDATION_FAILED.value
        status.message = lifecycle.sentence(problems)
    elif status.job_deployment_status != State.VALIDATION_FAILED:
        waiting = f"The spec is invalid, so the job is left as it is. {lifecycle.sentence(problems)}"
        if spec and spec.submission_mode in tuple(Mode) and status.job_deployment_status == State.RUNNING:
            running.read_ray(Run(sync, draft, spec, status))
            draft.wake_in(10)
    lifecycle.report_problems(sync, status, problems)
    return draft.answer(reports.report(sync, draft, status, waiting), recheck=refusals.retry_seconds(sync, status))


def _advance(run: Run) -> None:
    if run.state == State.VALIDATION_FAILED:
        run.waiting = "The spec was invalid when the job was created. Delete the job, and create it again"
        return
    record.restore(run)
    if run.state in ENDING and run.is_recorded():
        _tear_down(run)
    if run.state in (State.NEW, State.SUSPENDED):
        _start(run)
    if run.state in _ACTIVE:
        _work(run)
    if run.state in ENDING:
        run.is_recorded()
    elif run.status.is_finished and run.is_recorded():
        if run.status.reason in _DEADLINES:
            run.waiting = stop.stop_in_ray(run) or ""
        submitter_end.withdraw(run)
        deletion_strategy.apply(run)
        ray_cluster_spec.release_gang(run)
    if run.state not in (State.NEW, State.SUSPENDED):
        record.keep(run)


def _start(run: Run) -> None:
    if run.spec.suspend:
        run.enter(State.SUSPENDED)
        run.waiting = "The job is suspended"
        run.draft.drop_unwanted(kinds.VOLCANO_POD_GROUP, "the job is suspended")
    elif not run.status.attempt and (predecessor := record.predecessor(run)):
        run.waiting = predecessor
    else:
        run.begin(run.status.attempt + 1)


def _work(run: Run) -> None:
    """Ray is asked first: a job that has ended there keeps its outcome, whatever came while we were not looking."""
    for job in run.sync.children.of(kinds.JOB).values():
        if not run.is_of_this_attempt(job.metadata):
            run.draft.drop(kinds.JOB, job.metadata, "it belongs to an earlier attempt")
    if run.cluster:
        run.status.ray_cluster_status = run.cluster.status.summary()
    if run.state in _STARTING:
        starting.catch_up(run)
    if run.state in _STARTING and _is_interrupted(run):
        return
    if run.state in _STARTING:
        ray_cluster_spec.ensure(run)
        starting.advance(run)
    if run.state == State.RUNNING:
        reply = running.read_ray(run)
        if _is_interrupted(run):
            return
        running.advance(run, reply)
    if run.state == State.RUNNING and not run.has_ended_in_ray:
        ray_cluster_spec.ensure(run)


def _is_interrupted(run: Run) -> bool:
    """Suspends or fails the attempt if the spec says so."""
    active = run.after_start(run.spec.active_deadline_seconds)
    pre_running = run.after_start(run.spec.pre_running_deadline_seconds) if run.state in _STARTING else None
    ended = run.status.ray_job_info.end_time if run.has_ended_in_ray else None
    if run.spec.suspend and not run.has_ended_in_ray:
        run.enter(State.SUSPENDING)
    elif _is_past(run, active) and active and not (ended and ended <= active):
        run.fail("DeadlineExceeded", f"The job did not finish by {timestamp(active)}, as activeDeadlineSeconds demands")
    elif _is_past(run, pre_running) and pre_running:
        cause = f"The job was not running by {timestamp(pre_running)}, as preRunningDeadlineSeconds demands"
        run.fail("PreRunningDeadlineExceeded", f"{cause}. {run.status.message}".strip())
    return run.state not in _ACTIVE


def _is_past(run: Run, deadline: datetime | None) -> bool:
    run.draft.wake_at(deadline)
    return deadline is not None and run.sync.now >= deadline


def _tear_down(run: Run) -> None:
    """Runs to its end whatever `suspend` now says. The next attempt never overlaps this one."""
    is_retry, cluster = run.state == State.RETRYING, run.status.ray_cluster_name
    waiting = stop.stop_in_ray(run)
    if run.spec.cluster_selector and not is_retry and run.status.job_status == "SUCCEEDED":
        run.complete(message="The job succeeded before it could be stopped")
        return
    waiting = waiting or lifecycle.drop_children(run.sync, run.draft, f"the job is {run.state.lower()}")
    if cluster and not run.spec.cluster_selector:
        waiting = waiting or helper_jobs.pod_at_work(run.sync, run.draft, {labels.CLUSTER: cluster})
    if waiting:
        run.waiting = waiting
        return
    run.forget_attempt()
    run.enter(State.NEW if is_retry else State.SUSPENDED)
