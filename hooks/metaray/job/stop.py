"""Stopping a job on a cluster that outlives it."""

from metaray.api.rayjob import FINAL_IN_RAY
from metaray.cluster import dashboard, helper_jobs
from metaray.job import submitter_end
from metaray.job.run import Run
from metaray.kube import containers, kinds
from metaray.kube.json import Json
from metaray.protocol.objects import Object

STOP_SECONDS = 60
_EAGER_SECONDS, _RECHECK_SECONDS = 15, 0.5
_CLOCK_SKEW_SECONDS = 15


def stop_in_ray(run: Run) -> str | None:
    """Has the attempt's job stopped, and records how it ended. Returns what that waits for."""
    cluster, name = run.cluster, f"{run.name}-stop"
    if not run.spec.cluster_selector or not cluster or not run.status.job_id or run.has_ended_in_ray:
        return None
    stopper = run.sync.children.get(kinds.JOB, name)
    # The pods are read before Ray is, lest one submits the job and ends between the two.
    at_work = None if stopper else helper_jobs.pod_at_work(run.sync, run.draft, run.child_labels)
    reply = dashboard.ask(run.sync, cluster.name, "api", "jobs", run.status.job_id)
    if _is_anothers(run, cluster, reply.body):
        return None
    if reply.body.get("status") in FINAL_IN_RAY:
        run.status.job_status = reply.body["status"]
        return None
    may_be_unsent = reply.code == 404 or (reply.code != 200 and not run.status.job_status)
    if may_be_unsent and (waiting := _drop_submitter(run, name) or at_work):
        return waiting
    if reply.code == 404 or not cluster.status.head.pod_name:
        return None
    if stopper and run.is_of_this_attempt(stopper.metadata) and stopper.true_condition("Complete") and not reply.code:
        word = helper_jobs.last_word(run.sync, stopper).get("status")
        run.status.job_status = word if word in FINAL_IN_RAY else "STOPPED"
        return None
    _want_stopper(run, cluster, name, stopper)
    trouble = helper_jobs.trouble(run.sync, stopper) if stopper else None
    return f"Waiting for Job {name} to stop the job in Ray{f'. {trouble}' if trouble else ''}"


def _is_anothers(run: Run, cluster: dashboard.Running, in_ray: Json) -> bool:
    """Whether the cluster, or its job of our id, came after our end. Users give a later job the same `jobId`."""
    ended, born, started = run.status.end_time, cluster.cluster.meta.creation_timestamp, in_ray.get("start_time")
    if not ended:
        return False
    is_later = isinstance(started, int | float) and started > (ended.timestamp() + _CLOCK_SKEW_SECONDS) * 1000
    return is_later or bool(born and born > ended)


def _drop_submitter(run: Run, stopper: str) -> str | None:
    """It could still send the job, after our stop."""
    run.sync.confirm_all(kinds.JOB)
    for job in run.sync.children.of(kinds.JOB).values():
        if job.name != stopper and submitter_end.call_off(run, job):
            return f"Waiting for Job {job.name} to go"
    return None


def _want_stopper(run: Run, cluster: dashboard.Running, name: str, stopper: Object | None) -> None:
    age = run.sync.seconds_since(stopper.metadata.creation_timestamp or run.sync.now) if stopper else 0
    has_ended = stopper and stopper.true_condition("Complete", "Failed")
    if stopper and (not run.is_of_this_attempt(stopper.metadata) or (has_ended and age >= _EAGER_SECONDS)):
        run.draft.drop(kinds.JOB, stopper.metadata, "it has not stopped the job")
    else:
        run.draft.want(_stop_job(run, cluster, name), f"job {run.status.job_id} runs on a shared cluster")
    run.draft.wake_in(_RECHECK_SECONDS if age < _EAGER_SECONDS else _EAGER_SECONDS)


def _stop_job(run: Run, running: dashboard.Running, name: str) -> Json:
    program, cluster = helper_jobs.program("dashboard", "stop"), running.cluster
    command = containers.python(cluster.settings.shell, program, running.dashboard_address, run.status.job_id)
    limits = {"backoffLimit": 2, "activeDeadlineSeconds": STOP_SECONDS}
    return helper_jobs.small_job(name, run.child_labels, cluster, running.access(run.sync), command, **limits)
