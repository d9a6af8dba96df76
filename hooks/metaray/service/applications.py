"""Serve on one cluster: read its state from Ray, and have a child Job send it what it lacks."""

from dataclasses import dataclass

from metaray.api.raycluster import PROVISIONED
from metaray.api.rayservice import ApplicationStatus, DeploymentStatus, ServingStatus
from metaray.cluster import dashboard, helper_jobs
from metaray.cluster.dashboard import Running
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, compact, digest, pick
from metaray.protocol.objects import Object
from metaray.service import serve_config
from metaray.service.rollout import Rollout

_MESSAGE_CHARACTERS = 3000
_CLOCK_SKEW_SECONDS = 5
_RETRY_SECONDS = 10


@dataclass(frozen=True)
class Serve:
    is_applied: bool | None
    """Whether Ray has the config. None where Ray could not be asked."""
    reason: str
    message: str


def observe(rollout: Rollout, side: ServingStatus, cluster: Running) -> Json | Serve:
    """Ray's answer, copied into the status, or why there is none."""
    if not cluster.head_is_ready:
        side.application_statuses = {}
        return Serve(None, "HeadNotReady", f"RayCluster {cluster.name} is not ready. {cluster.status.reason}".strip())
    reply = dashboard.ask(rollout.sync, cluster.name, "api", "serve", "applications", "")
    if reply.code != 200:
        cause = reply.error or f"it answers {reply.code}"
        return Serve(None, "RaySilent", f"Ray cannot be asked about Serve on {cluster.name}: {cause}")
    side.application_statuses = {name: _status(app) for name, app in serve_config.applications(reply.body).items()}
    return reply.body


def apply(rollout: Rollout, side: ServingStatus, cluster: Running, config: Json | None) -> Serve:
    """Brings a cluster to a config or, with None, only to its capacity in the status."""
    capacity = {} if side.target_capacity is None else {"target_capacity": side.target_capacity}
    wanted = (config or {}) | capacity
    name = f"{cluster.name}-{digest(wanted)[:8]}"
    job = rollout.sync.children.get(kinds.JOB, name)
    answer = observe(rollout, side, cluster)
    if isinstance(answer, Serve):
        is_new = answer.reason == "HeadNotReady" and not cluster.status.holds(PROVISIONED)
        if job or (config and is_new and cluster.status.head.pod_name):  # its pod starts while the head does
            _send(rollout, cluster, name, wanted, is_whole=bool(config))
        return answer
    if serve_config.is_live(wanted, answer) if config else serve_config.has_capacity(wanted, answer):
        if job and not job.true_condition("Complete", "Failed"):
            rollout.draft.hold(kinds.JOB, name)  # its PUT may not have returned yet
        return Serve(True, "Applied", f"RayCluster {cluster.name} has the config")
    if job and (ended := _after_job(rollout, job, wanted if config else None, answer)):
        return ended
    _send(rollout, cluster, name, wanted, is_whole=bool(config))
    return Serve(False, "Sending", f"Waiting for Job {name} to send the Serve config to {cluster.name}")


def not_running(side: ServingStatus) -> tuple[str, str] | None:
    """A reason and a sentence on the first application that does not run, the failed ones first."""
    apps = sorted(
        side.application_statuses.items(), key=lambda app: (app[1].status not in ("DEPLOY_FAILED", "UNHEALTHY"), app[0])
    )
    for name, app in apps:
        if app.status != "RUNNING":
            details = [
                app.message,
                *(d.message for d in app.serve_deployment_statuses.values() if d.status != "HEALTHY"),
            ]
            reason = app.status.title().replace("_", "") if app.status.replace("_", "").isalpha() else "Unknown"
            return reason, f"Application {name} is {app.status}. {' '.join(filter(None, details))}".strip()
    return None if apps else ("NoApplications", f"RayCluster {side.ray_cluster_name} has no application")


def _after_job(rollout: Rollout, job: Object, config: Json | None, answer: Json) -> Serve | None:
    """What a Job that has ended means, when Ray's answer does not show its config."""
    sync, born = rollout.sync, job.metadata.creation_timestamp or rollout.sync.now
    if job.true_condition("Failed"):
        word = helper_jobs.last_word(sync, job)
        if word.get("refused") or sync.seconds_since(born) < _RETRY_SECONDS:
            rollout.draft.hold(kinds.JOB, job.name)
            cause = word.get("message") or f"Job {job.name} has failed"
            return Serve(False, "Refused", f"spec.serveConfigV2: Ray has refused it: {cause}")
    elif not job.true_condition("Complete"):
        return None
    elif config and serve_config.was_sent_after(config, answer, born.timestamp() - _CLOCK_SKEW_SECONDS):
        rollout.draft.hold(kinds.JOB, job.name)
        return Serve(True, "Applied", f"Job {job.name} has sent the config")
    return Serve(False, "Sending", "Ray does not have the Serve config, so it is sent again")


def _send(rollout: Rollout, running: Running, name: str, config: Json, *, is_whole: bool) -> None:
    sync, cluster = rollout.sync, running.cluster
    if sync.children.has(kinds.JOB, name):
        rollout.draft.hold(kinds.JOB, name)
        return
    senders = rollout.child_labels | {labels.HELPER_OF: cluster.name}
    if helper_jobs.pod_at_work(sync, rollout.draft, senders):  # an earlier config must not arrive after this one
        return
    order = compact({"address": running.dashboard_address, "config": config, "whole": is_whole})
    program = helper_jobs.program("dashboard", "send_config")
    command = containers.python(cluster.settings.shell, program, order)
    job = helper_jobs.small_job(name, senders, cluster, running.access(sync), command, backoffLimit=0)
    rollout.draft.want(job, f"RayCluster {cluster.name} lacks the Serve config")


def _status(app: Json) -> ApplicationStatus:
    deployments = app.get("deployments")
    every = deployments.items() if isinstance(deployments, dict) else ()
    statuses = {name: DeploymentStatus(**_words(entry)) for name, entry in every if isinstance(entry, dict)}
    return ApplicationStatus(**_words(app), serve_deployment_statuses=statuses)


def _words(entry: Json) -> Json:
    return {key: str(text or "")[-_MESSAGE_CHARACTERS:] for key, text in pick(entry, "status", "message").items()}
