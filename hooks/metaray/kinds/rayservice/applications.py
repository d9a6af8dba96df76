"""Serve on one cluster: read its state from Ray, and have a child Job send it what it lacks."""

from dataclasses import dataclass
from typing import NamedTuple

from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED
from metaray.api.rayservice import ApplicationStatus, DeploymentStatus, ServingStatus
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import serve_config
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kube import containers, kinds, labels
from metaray.kube.json import Json, compact, digest, pick
from metaray.protocol.objects import Object
from metaray.reconcile import backoff

_MESSAGE_CHARACTERS = 3000
_CLOCK_SKEW_SECONDS = 5
_RETRY_SECONDS, _RESEND_SECONDS = 10, 2
_FAILED = ("DEPLOY_FAILED", "UNHEALTHY")


@dataclass(frozen=True)
class ConfigState:
    is_applied: bool | None
    """Whether Ray has the config. None where Ray could not be asked."""
    reason: str
    message: str
    cause: Cause = Cause.DEPLOYING

    @property
    def wait(self) -> Wait | None:
        return None if self.is_applied else Wait(self.cause, self.message)


class NotRunning(NamedTuple):
    reason: str
    """That of the condition `ApplicationsRunning`."""
    wait: Wait


def observe(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster) -> Json | ConfigState:
    """Ray's answer, copied into the status, or why there is none."""
    if not cluster.head_is_ready:
        serving.application_statuses = {}
        return ConfigState(None, "HeadNotReady", cluster.not_ready.message, cluster.not_ready.cause)
    reply = dashboard.Dashboard(rayservice.sync, cluster.name).serve_applications()
    if reply.code != 200:
        cause = reply.error or f"it answers {reply.code}"
        return ConfigState(
            None, "RaySilent", f"Ray cannot be asked about Serve on {cluster.name}: {cause}", Cause.RAY_UNREACHABLE
        )
    serving.application_statuses = {name: _status(app) for name, app in serve_config.applications(reply.body).items()}
    return reply.body


def apply(rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster, config: Json | None) -> ConfigState:
    """Brings a cluster to a config or, with None, only to its capacity in the status."""
    capacity = {} if serving.target_capacity is None else {"target_capacity": serving.target_capacity}
    wanted = (config or {}) | capacity
    name = f"{cluster.name}-{digest(wanted)[:8]}"
    job = rayservice.sync.children.get(kinds.JOB, name)
    answer = observe(rayservice, serving, cluster)
    if isinstance(answer, ConfigState):
        is_new = answer.reason == "HeadNotReady" and not cluster.status.is_condition_true(PROVISIONED)
        if job or (config and is_new and cluster.status.head.pod_name):  # its pod starts while the head does
            _send(rayservice, cluster, name, wanted, is_whole=bool(config))
        return answer
    has_it = serve_config.is_live(wanted, answer) if config else serve_config.has_capacity(wanted, answer)
    if has_it:
        if job and not _has_ended(rayservice, job):
            rayservice.draft.hold(kinds.JOB, name)  # its PUT may not have returned yet
        return ConfigState(True, "Applied", f"RayCluster {cluster.name} has the config")
    if job and _has_ended(rayservice, job):
        return _handle_ended_job(rayservice, job, wanted if config else None, answer)
    _send(rayservice, cluster, name, wanted, is_whole=bool(config))
    sending = Wait(Cause.DEPLOYING, f"Waiting for Job {name} to send the Serve config to {cluster.name}")
    wait = sending.because(helper_pods.why_not_running(rayservice.sync, job) if job else None)
    return ConfigState(False, "Sending", wait.message, wait.cause)


def not_running(serving: ServingStatus) -> NotRunning | None:
    """For the first application that does not run, the failed ones first."""
    apps = serving.application_statuses
    if not apps:
        message = f"RayCluster {serving.ray_cluster_name} has no application"
        return NotRunning("NoApplications", Wait(Cause.DEPLOYING, message))
    for name in sorted(apps):
        if apps[name].status in _FAILED:
            return _not_running(name, apps[name], Cause.APPLICATION_FAILED)
    for name in sorted(apps):
        if apps[name].status != "RUNNING":
            return _not_running(name, apps[name], Cause.DEPLOYING)
    return None


def _not_running(name: str, app: ApplicationStatus, cause: Cause) -> NotRunning:
    unhealthy = [deployment for deployment in app.serve_deployment_statuses.values() if deployment.status != "HEALTHY"]
    sentences = [f"Application {name} is {app.status}.", app.message, *(deployment.message for deployment in unhealthy)]
    reason = app.status.title().replace("_", "")
    message = " ".join(sentence for sentence in sentences if sentence).strip()
    return NotRunning(reason if reason.isalpha() else "Unknown", Wait(cause, message))


def _handle_ended_job(rayservice: RayService, job: Object, config: Json | None, answer: Json) -> ConfigState:
    """For when Ray's answer does not show the Job's config. The Job is kept until it is time to send that again."""
    sync, draft = rayservice.sync, rayservice.draft
    born = job.metadata.creation_timestamp or sync.now
    unapplied = rayservice.status.condition("ServeConfigApplied")
    since = unapplied.last_transition_time if unapplied and unapplied.status == "False" else born
    if _has_failed(rayservice, job):
        report = helper_pods.termination_message(sync, job)
        if report.get("refused"):
            draft.hold(kinds.JOB, job.name)
            message = f"spec.serveConfigV2: Ray has refused it: {report.get('message')}"
            return ConfigState(False, "Refused", message, Cause.INVALID_SERVE_CONFIG)
        if sync.now < backoff.retry_time(since, born, _RETRY_SECONDS):
            draft.hold(kinds.JOB, job.name)
            return _failed(rayservice, job)
    elif config and serve_config.was_sent_after(config, answer, born.timestamp() - _CLOCK_SKEW_SECONDS):
        draft.hold(kinds.JOB, job.name)
        return ConfigState(True, "Applied", f"Job {job.name} has sent the config")
    elif sync.now < backoff.retry_time(since, born, _RESEND_SECONDS):
        draft.hold(kinds.JOB, job.name)
    return ConfigState(False, "Sending", "Ray does not have the Serve config, so it is sent again")


def _has_failed(rayservice: RayService, job: Object) -> bool:
    if job.true_condition("Failed"):
        return True
    return any(end.get("exitCode") for end in helper_pods.exits(rayservice.sync, job))


def _has_ended(rayservice: RayService, job: Object) -> bool:
    """A mesh's sidecar can keep the Job itself from ending."""
    sync = rayservice.sync
    if job.true_condition("Complete", "Failed"):
        return True
    is_late = sync.seconds_since(job.metadata.creation_timestamp or sync.now) > _RETRY_SECONDS
    return is_late and bool(helper_pods.exits(sync, job))


def _failed(rayservice: RayService, job: Object) -> ConfigState:
    failed = Wait(Cause.CONTAINER_FAILED, f"Job {job.name} has failed to send the Serve config, and will try again")
    stuck = next((pod.stuck for pod in helper_pods.of_job(rayservice.sync, job) if pod.stuck), None)
    wait = failed.because(stuck)
    return ConfigState(False, "Refused", wait.message, wait.cause)


def _send(rayservice: RayService, observed: ObservedCluster, name: str, config: Json, *, is_whole: bool) -> None:
    sync, cluster = rayservice.sync, observed.cluster
    if sync.children.has(kinds.JOB, name):
        rayservice.draft.hold(kinds.JOB, name)
        return
    senders = rayservice.child_labels | {labels.HELPER_OF: cluster.name}
    if helper_pods.first_unfinished(sync, senders):  # an earlier config must not arrive after this one
        rayservice.draft.requeue_after(0.5)
        return
    order = compact({"address": observed.dashboard_address, "config": config, "whole": is_whole})
    source = program("dashboard", "send_config")
    command = containers.python(cluster.settings.shell, source, order)
    job = helper_jobs.small_job(sync, name, senders, cluster, observed.auth(sync), command, backoffLimit=0)
    rayservice.draft.want(job, f"RayCluster {cluster.name} lacks the Serve config")


def _status(app: Json) -> ApplicationStatus:
    deployments = app.get("deployments")
    every = deployments.items() if isinstance(deployments, dict) else ()
    statuses = {name: DeploymentStatus(**_words(entry)) for name, entry in every if isinstance(entry, dict)}
    return ApplicationStatus(**_words(app), serve_deployment_statuses=statuses)


def _words(entry: Json) -> Json:
    return {key: str(text or "")[-_MESSAGE_CHARACTERS:] for key, text in pick(entry, "status", "message").items()}
