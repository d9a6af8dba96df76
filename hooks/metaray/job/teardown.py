"""The end of an attempt that is suspended, retried or deleted: its job stops, and its cluster and Jobs go."""

from datetime import datetime, timedelta

from metaray.api.rayjob import FINAL_IN_RAY
from metaray.cluster import dashboard, helper_jobs
from metaray.decision.draft import Draft
from metaray.decision.facts import List
from metaray.decision.sync import Sync, selector_text
from metaray.job.run import Run
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json
from metaray.protocol.pod import Pod

STOP_SECONDS = 60
_RECHECK_SECONDS = 0.5


def drop_children(sync: Sync, draft: Draft, reason: str, patience: timedelta | None = None) -> str | None:
    """Drops every cluster and Job. Returns which of them is still there, unless it has outlasted our patience."""
    waiting = None
    for kind in (kinds.JOB, kinds.RAY_CLUSTER):
        sync.confirm_all(kind)
        for child in sync.children.of(kind).values():
            draft.drop(kind, child.metadata, reason)
            since = child.metadata.deletion_timestamp
            limit = since + patience if since and patience else None
            draft.wake_at(limit)
            if not limit or limit > sync.now:
                waiting = f"Waiting for {kind.name} {child.name} to go"
    return waiting


def remaining_pod(run: Run, selector: dict[str, str]) -> str | None:
    """Names a pod that may still be at work. No event tells us when it goes, since it is not our child."""
    found = run.sync.facts.ask(List(kinds.POD, run.sync.meta.namespace, selector_text(selector)))
    for pod in map(Pod.model_validate, found):
        if pod.status.phase not in ("Succeeded", "Failed") and not pod.metadata.is_overdue(run.sync.now):
            run.draft.wake_in(_RECHECK_SECONDS)
            return f"Waiting for pod {pod.name} to go"
    return None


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
        if not stopper and (pod := remaining_pod(run, run.child_labels)):
            return pod
    if reply.code == 404 or not cluster.status.head.pod_name:
        return None
    run.draft.want(_stop_job(run, cluster, name), f"job {run.status.job_id} runs on a shared cluster")
    run.draft.wake_in(_RECHECK_SECONDS)
    return f"Waiting for Job {name} to stop the job in Ray"


def _stop_job(run: Run, running: dashboard.Running, name: str) -> Json:
    cluster, access = running.cluster, running.access(run.sync)
    container = helper_jobs.container_like_head(cluster, "ray-job-stopper", helper_jobs.SMALL)
    program = helper_jobs.program("dashboard", "stop")
    container["command"] = containers.python(
        cluster.settings.shell, program, running.dashboard_address, run.status.job_id
    )
    template = helper_jobs.template_beside_head(cluster, container, access)
    access.grant(template["spec"], container)
    spec = {"backoffLimit": 2, "activeDeadlineSeconds": STOP_SECONDS, "template": template}
    return kinds.JOB.new(name, run.child_labels | labels.CREATED_BY_OPERATOR, spec=spec)
