"""Stopping the driver of an attempt that is over, and following `jobStatus` until it has gone."""

from datetime import datetime

from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import ACTIVE_IN_RAY, FINAL_IN_RAY, STOPPING
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.attempt import job_id
from metaray.kinds.rayjob.rayjob import RayJob, has_lost_its_head
from metaray.kinds.rayjob.states import lost
from metaray.kinds.rayjob.submitters import child_job
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json
from metaray.protocol.objects import Object
from metaray.reconcile import backoff
from metaray.reconcile.facts import RayReply

STOP_SECONDS = 60
_EAGER_SECONDS, _RECHECK_SECONDS = 15, 0.5
_REPORTED = "StopReported"


def stop_in_ray(rayjob: RayJob) -> Wait | None:
    """Has the attempt's job stopped, and records how it ended. Returns what that waits for."""
    status = rayjob.status
    if status.job_id and not rayjob.has_ended_in_ray and (waiting := _stop(rayjob)):
        return waiting
    if status.job_status in ACTIVE_IN_RAY:  # Ray is not there to say so
        status.job_status = "STOPPED"
    status.clear_condition(STOPPING)
    if stopper := _stopper(rayjob):
        rayjob.draft.drop(kinds.JOB, stopper.metadata, "the driver has ended")
    return None


def _stop(rayjob: RayJob) -> Wait | None:
    stopping = rayjob.status.condition(STOPPING)
    if stopping and stopping.reason == _REPORTED:
        return None
    cluster, stopper = rayjob.live_cluster, _stopper(rayjob)
    if not cluster or cluster.cluster.meta.is_terminating:
        return _await_the_clusters_end(rayjob)
    if _is_a_later_namesake(rayjob, cluster):
        return None
    # The pods are read before Ray is, lest one submits the job and ends between the two.
    unfinished = None if stopper else helper_pods.first_unfinished(rayjob.sync, rayjob.child_labels)
    reply = rayjob.ray.job(rayjob.status.job_id)
    if job_id.is_anothers(rayjob, reply.body):
        return None
    _copy(rayjob, reply.body)
    if rayjob.has_ended_in_ray:
        return None
    if reply.code != 200 and not rayjob.status.job_status:
        if waiting := _drop_submitter(rayjob):
            return waiting
        if unfinished:
            return _keep_waiting(rayjob, f"Waiting for pod {unfinished.name} to go")
        if _is_too_early(rayjob, cluster):
            return _keep_waiting(rayjob, "If the job still reaches Ray, it is stopped", may_run=None)
    if _is_gone(rayjob, cluster, reply):
        return None
    has_stopped = stopper and rayjob.is_of_this_attempt(stopper.metadata) and stopper.true_condition("Complete")
    if stopper and has_stopped and reply.code != 200:
        _copy(rayjob, helper_pods.termination_message(rayjob.sync, stopper))
        # Only this Job knows of the stop, so it stays until the status has recorded that.
        return _keep_waiting(rayjob, f"Job {stopper.name} has stopped the job in Ray", reason=_REPORTED)
    waiting = _keep_waiting(rayjob, f"Waiting for Job {_name(rayjob)} to stop the job in Ray")
    _want_stopper(rayjob, cluster, stopper)
    return waiting.because(helper_pods.why_not_running(rayjob.sync, stopper) if stopper else None)


def _keep_waiting(rayjob: RayJob, message: str, *, may_run: bool | None = True, reason: str = "AttemptIsOver") -> Wait:
    """The longer it takes, the less often we look."""
    status = rayjob.status
    status.set_condition(STOPPING, may_run, reason, message, rayjob.sync.now)
    waited = rayjob.sync.seconds_since(_since(rayjob))
    rayjob.draft.requeue_after(_RECHECK_SECONDS if waited < _EAGER_SECONDS else min(waited / 15, _EAGER_SECONDS))
    return Wait(Cause.TERMINATING, message)


def _since(rayjob: RayJob) -> datetime:
    stopping = rayjob.status.condition(STOPPING)
    return stopping.last_transition_time if stopping else rayjob.sync.now


def _copy(rayjob: RayJob, job: Json) -> None:
    """Takes over Ray's state of the job. The message stays that of the attempt's end."""
    status, times = rayjob.status, rayjob.status.ray_job_info
    if job.get("status") in (*ACTIVE_IN_RAY, *FINAL_IN_RAY):
        status.job_status = job["status"]
        times.start_time = times.start_time or dashboard.time_of(job.get("start_time"))
        times.end_time = dashboard.time_of(job.get("end_time"))


def _await_the_clusters_end(rayjob: RayJob) -> Wait | None:
    """A driver goes on while its pod terminates."""
    if not rayjob.status.job_status and (waiting := _drop_submitter(rayjob)):
        return waiting
    if stopper := _stopper(rayjob):
        rayjob.draft.drop(kinds.JOB, stopper.metadata, "the cluster is gone")
    pod = helper_pods.first_unfinished(rayjob.sync, {labels.CLUSTER: rayjob.status.ray_cluster_name})
    return _keep_waiting(rayjob, f"Waiting for pod {pod.name} to go") if pod else None


def _is_a_later_namesake(rayjob: RayJob, cluster: ObservedCluster) -> bool:
    ended, born = rayjob.status.end_time, cluster.cluster.meta.creation_timestamp
    return bool(not rayjob.source.is_child and ended and born and born > ended)


def _is_too_early(rayjob: RayJob, cluster: ObservedCluster) -> bool:
    """Whether the job's own cluster has yet to come up, so that the job may still reach it."""
    if not rayjob.source.is_child or has_lost_its_head(cluster):
        return False
    return rayjob.submitter.may_still_send(cluster)


def _is_gone(rayjob: RayJob, cluster: ObservedCluster, reply: RayReply) -> bool:
    if reply.code == 200:
        return bool(lost.lost_driver(rayjob, reply.body))
    if reply.code == 404 or cluster.status.state == "suspended":
        return True
    return not lost.is_fault_tolerant(rayjob) and (lost.head_is_gone(rayjob) or lost.head_has_ended(rayjob))


def _drop_submitter(rayjob: RayJob) -> Wait | None:
    """It could still send the job, after our stop."""
    rayjob.sync.confirm_all(kinds.JOB)
    for job in rayjob.sync.children.of(kinds.JOB).values():
        if job.name != _name(rayjob) and child_job.can_start_a_pod(job):
            child_job.call_off(rayjob, job)
            return _keep_waiting(rayjob, f"Waiting for Job {job.name} to go")
    return None


def _name(rayjob: RayJob) -> str:
    return f"{rayjob.name}-stop"


def _stopper(rayjob: RayJob) -> Object | None:
    return rayjob.sync.children.get(kinds.JOB, _name(rayjob))


def _want_stopper(rayjob: RayJob, cluster: ObservedCluster, stopper: Object | None) -> None:
    if stopper and _is_spent(rayjob, stopper):
        rayjob.draft.drop(kinds.JOB, stopper.metadata, "it has not stopped the job")
    else:
        rayjob.draft.want(_stop_job(rayjob, cluster), f"job {rayjob.status.job_id} is to be stopped")


def _is_spent(rayjob: RayJob, stopper: Object) -> bool:
    """Whether it is time for another."""
    if not rayjob.is_of_this_attempt(stopper.metadata):
        return True
    due = backoff.retry_time(_since(rayjob), stopper.metadata.creation_timestamp or rayjob.sync.now, _EAGER_SECONDS)
    return bool(stopper.true_condition("Complete", "Failed")) and rayjob.sync.now >= due


def _stop_job(rayjob: RayJob, observed: ObservedCluster) -> Json:
    source, cluster = program("dashboard", "stop"), observed.cluster
    command = containers.python(cluster.settings.shell, source, observed.dashboard_address, rayjob.status.job_id)
    limits = {"backoffLimit": 2, "activeDeadlineSeconds": STOP_SECONDS}
    return helper_jobs.small_job(
        rayjob.sync, _name(rayjob), rayjob.child_labels, cluster, observed.auth(rayjob.sync), command, **limits
    )
