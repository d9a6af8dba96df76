"""Stopping a job on a cluster that outlives it."""

from datetime import datetime, timedelta

from metaray.api.rayjob import FINAL_IN_RAY
from metaray.cluster import dashboard, helper_jobs
from metaray.job.run import Run
from metaray.kube import containers, kinds
from metaray.kube.json import Json

STOP_SECONDS = 60
_RECHECK_SECONDS = 0.5


def stop_in_ray(run: Run, since: datetime) -> str | None:
    """Stops a job on a cluster that outlives it. Returns what that waits for, but not for longer than a minute."""
    cluster, name = run.cluster, f"{run.name}-stop"
    if not run.spec.cluster_selector or not cluster or not run.status.job_id or run.has_ended_in_ray:
        return None
    deadline = since + timedelta(seconds=STOP_SECONDS)
    stopper = run.sync.children.get(kinds.JOB, name)
    if run.sync.now >= deadline or (stopper and stopper.true_condition("Complete", "Failed")):
        return None
    run.draft.wake_at(deadline)
    reply = dashboard.ask(run.sync, cluster.name, "api", "jobs", run.status.job_id)
    if reply.body.get("status") in FINAL_IN_RAY:
        run.status.job_status = reply.body["status"]
        return None
    if not run.status.job_status and reply.code != 200:  # its submitter could still send it, after our stop
        for job in run.sync.children.of(kinds.JOB).values():
            if job.name != name:
                run.draft.drop(kinds.JOB, job.metadata, "the job is not to be submitted any more")
        if not stopper and (pod := helper_jobs.pod_at_work(run.sync, run.draft, run.child_labels)):
            return pod
    if reply.code == 404 or not cluster.status.head.pod_name:
        return None
    run.draft.want(_stop_job(run, cluster, name), f"job {run.status.job_id} runs on a shared cluster")
    run.draft.wake_in(_RECHECK_SECONDS)
    return f"Waiting for Job {name} to stop the job in Ray"


def _stop_job(run: Run, running: dashboard.Running, name: str) -> Json:
    program, cluster = helper_jobs.program("dashboard", "stop"), running.cluster
    command = containers.python(cluster.settings.shell, program, running.dashboard_address, run.status.job_id)
    limits = {"backoffLimit": 2, "activeDeadlineSeconds": STOP_SECONDS}
    return helper_jobs.small_job(name, run.child_labels, cluster, running.access(run.sync), command, **limits)
