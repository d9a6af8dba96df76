"""Stopping a job on a cluster that outlives it."""

from metaray.api.causes import WAITING, Cause, Wait
from metaray.api.rayjob import FINAL_IN_RAY
from metaray.cluster import dashboard
from metaray.cluster.helpers import helper_jobs, helper_pods
from metaray.cluster.helpers.programs import program
from metaray.cluster.observed import ObservedCluster
from metaray.decision import backoff
from metaray.job.rayjob import RayJob
from metaray.job.submitter import submitter_status
from metaray.kube import containers, kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object

STOP_SECONDS = 60
_EAGER_SECONDS, _RECHECK_SECONDS = 15, 0.5
_CLOCK_SKEW_SECONDS = 15


def stop_in_ray(rayjob: RayJob) -> Wait | None:
    """Has the attempt's job stopped, and records how it ended. Returns what that waits for."""
    cluster, name = rayjob.cluster, f"{rayjob.name}-stop"
    if not rayjob.source.is_shared or not cluster or not rayjob.status.job_id or rayjob.has_ended_in_ray:
        return None
    stopper = rayjob.sync.children.get(kinds.JOB, name)
    # The pods are read before Ray is, lest one submits the job and ends between the two.
    unfinished = None if stopper else helper_pods.unfinished(rayjob.sync, rayjob.draft, rayjob.child_labels)
    reply = dashboard.ask(rayjob.sync, cluster.name, "api", "jobs", rayjob.status.job_id)
    if _is_anothers(rayjob, cluster, reply.body):
        return None
    if reply.body.get("status") in FINAL_IN_RAY:
        rayjob.status.job_status = reply.body["status"]
        return None
    may_be_unsent = reply.code == 404 or (reply.code != 200 and not rayjob.status.job_status)
    if may_be_unsent and (waiting := _drop_submitter(rayjob, name) or unfinished):
        return waiting
    if reply.code == 404 or not cluster.status.head.pod_name:
        return None
    if (
        stopper
        and rayjob.is_of_this_attempt(stopper.metadata)
        and stopper.true_condition("Complete")
        and not reply.code
    ):
        report = helper_pods.termination_message(rayjob.sync, stopper).get("status")
        rayjob.status.job_status = report if report in FINAL_IN_RAY else "STOPPED"
        return None
    _want_stopper(rayjob, cluster, name, stopper)
    why = helper_pods.why_not_running(rayjob.sync, stopper) if stopper else None
    return Wait(Cause.TERMINATING, f"Waiting for Job {name} to stop the job in Ray").because(why)


def _is_anothers(rayjob: RayJob, cluster: ObservedCluster, in_ray: Json) -> bool:
    """Whether the cluster, or its job of our id, came after our end. Users give a later job the same `jobId`."""
    ended, born, started = rayjob.status.end_time, cluster.cluster.meta.creation_timestamp, in_ray.get("start_time")
    if not ended:
        return False
    is_later = isinstance(started, int | float) and started > (ended.timestamp() + _CLOCK_SKEW_SECONDS) * 1000
    return is_later or bool(born and born > ended)


def _drop_submitter(rayjob: RayJob, stopper: str) -> Wait | None:
    """It could still send the job, after our stop."""
    rayjob.sync.confirm_all(kinds.JOB)
    for job in rayjob.sync.children.of(kinds.JOB).values():
        if job.name != stopper and submitter_status.call_off(rayjob, job):
            return Wait(Cause.TERMINATING, f"Waiting for Job {job.name} to go")
    return None


def _want_stopper(rayjob: RayJob, cluster: ObservedCluster, name: str, stopper: Object | None) -> None:
    has_ended = stopper and stopper.true_condition("Complete", "Failed")
    waiting = rayjob.status.condition(WAITING)
    born = (stopper and stopper.metadata.creation_timestamp) or rayjob.sync.now
    is_due = rayjob.sync.now >= backoff.retry_time(
        waiting.last_transition_time if waiting else born, born, _EAGER_SECONDS
    )
    if stopper and (not rayjob.is_of_this_attempt(stopper.metadata) or (has_ended and is_due)):
        rayjob.draft.drop(kinds.JOB, stopper.metadata, "it has not stopped the job")
    else:
        rayjob.draft.want(_stop_job(rayjob, cluster, name), f"job {rayjob.status.job_id} runs on a shared cluster")
    rayjob.draft.wake_in(_RECHECK_SECONDS if rayjob.sync.seconds_since(born) < _EAGER_SECONDS else _EAGER_SECONDS)


def _stop_job(rayjob: RayJob, observed: ObservedCluster, name: str) -> Json:
    source, cluster = program("dashboard", "stop"), observed.cluster
    command = containers.python(cluster.settings.shell, source, observed.dashboard_address, rayjob.status.job_id)
    limits = {"backoffLimit": 2, "activeDeadlineSeconds": STOP_SECONDS}
    return helper_jobs.small_job(
        rayjob.sync, name, rayjob.child_labels, cluster, observed.auth(rayjob.sync), command, **limits
    )
