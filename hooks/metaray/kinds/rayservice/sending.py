"""Has a child Job send a cluster the Serve config that it lacks."""

from metaray.api.base import Problem
from metaray.api.causes import Cause, Wait
from metaray.api.raycluster import PROVISIONED
from metaray.api.rayservice import ServingStatus
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayservice import applications, code_pin, sender_job, serve_config
from metaray.kinds.rayservice.applications import ConfigState
from metaray.kinds.rayservice.rayservice import RayService
from metaray.kinds.rayservice.release import Release
from metaray.kinds.rayservice.versions import sources
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.wording import with_detail
from metaray.protocol.objects import Object, time_in
from metaray.reconcile import backoff

_CLOCK_SKEW_SECONDS = 5
_RETRY_SECONDS, _RESEND_SECONDS = 10, 2


def apply(
    rayservice: RayService, serving: ServingStatus, cluster: ObservedCluster, release: Release | None
) -> ConfigState:
    """Brings a cluster to a version or, with None, only to its capacity in the status."""
    answer = applications.observe(rayservice, serving, cluster)
    config = release.config if release else {}
    if isinstance(config, Problem):
        return ConfigState(False, "InvalidServeConfig", str(config), Cause.INVALID_SERVE_CONFIG)
    capacity = {} if serving.target_capacity is None else {"target_capacity": serving.target_capacity}
    wanted = config | capacity
    name = sender_job.name_for(cluster, wanted)
    job = rayservice.sync.children.get(kinds.JOB, name)
    if isinstance(answer, ConfigState):
        is_new = answer.reason == "HeadNotReady" and not cluster.status.is_condition_true(PROVISIONED)
        if job or (release and is_new and cluster.status.head.pod_name):  # its pod starts while the head does
            _send(rayservice, cluster, name, wanted, release)
        return answer
    if not release and not capacity:
        return ConfigState(True, "Applied", f"RayCluster {cluster.name} keeps the config that it has")
    has_it = serve_config.is_live(wanted, answer) if release else serve_config.has_capacity(wanted, answer)
    if has_it:
        if job and not sender_job.has_ended(rayservice, job):
            rayservice.draft.hold(kinds.JOB, name)  # its PUT may not have returned yet
        if release:
            code_pin.keep(rayservice, serving, cluster, release, is_fresh=bool(job))
        return ConfigState(True, "Applied", f"RayCluster {cluster.name} has the config")
    if not job or not sender_job.has_ended(rayservice, job):
        wait = _send(rayservice, cluster, name, wanted, release)
        return ConfigState(False, "Sending", wait.message, wait.cause)
    state = _handle_ended_job(rayservice, job, wanted if release else None, answer)
    if release and state.is_applied:
        code_pin.keep(rayservice, serving, cluster, release, is_fresh=False)
    return state


def _send(rayservice: RayService, cluster: ObservedCluster, name: str, config: Json, release: Release | None) -> Wait:
    job, version = rayservice.sync.children.get(kinds.JOB, name), release.version if release else None
    if version and (missing := sources.first_missing(rayservice, version)):
        return missing
    order = {"config": config, "whole": bool(release)}
    if rayservice.incremental:
        order["finishSeconds"] = rayservice.spec.upgrade_strategy.drain_timeout
    sender_job.want(rayservice, cluster, name, order, version)
    sending = Wait(Cause.DEPLOYING, f"Waiting for Job {name} to send the Serve config to {cluster.name}")
    return sending.because(helper_pods.why_not_running(rayservice.sync, job) if job else None)


def _handle_ended_job(rayservice: RayService, job: Object, config: Json | None, answer: Json) -> ConfigState:
    """For when Ray's answer does not show the Job's config. The Job is kept until it is time to send that again."""
    sync, draft = rayservice.sync, rayservice.draft
    born = job.metadata.creation_timestamp or sync.now
    unapplied = rayservice.status.condition("ServeConfigApplied")
    since = unapplied.last_transition_time if unapplied and unapplied.status == "False" else born
    if sender_job.has_failed(rayservice, job):
        report = helper_pods.termination_message(sync, job)
        if report.get("refused"):
            draft.hold(kinds.JOB, job.name)
            where = report.get("field") or "serveConfigV2: Ray has refused it"
            message = f"spec.{where}: {report.get('message')}"
            return ConfigState(False, "Refused", message, Cause.INVALID_SERVE_CONFIG, is_refused=True)
        ended = max(
            filter(None, (time_in(end.get("finishedAt")) for end in helper_pods.exits(sync, job))), default=born
        )
        if sync.now < backoff.retry_time(since, ended, _RETRY_SECONDS):
            draft.hold(kinds.JOB, job.name)
            return _failed(rayservice, job, str(report.get("message", "")))
    elif config and serve_config.was_sent_after(config, answer, born.timestamp() - _CLOCK_SKEW_SECONDS):
        draft.hold(kinds.JOB, job.name)
        return ConfigState(True, "Applied", f"Job {job.name} has sent the config")
    elif sync.now < backoff.retry_time(since, born, _RESEND_SECONDS):
        draft.hold(kinds.JOB, job.name)
    return ConfigState(False, "Sending", "Ray does not have the Serve config, so it is sent again")


def _failed(rayservice: RayService, job: Object, last_words: str) -> ConfigState:
    message = with_detail(f"Job {job.name} has failed to send the Serve config, and will try again", last_words)
    failed = Wait(Cause.CONTAINER_FAILED, message)
    stuck = next((pod.stuck for pod in helper_pods.of_job(rayservice.sync, job) if pod.stuck), None)
    wait = failed.because(stuck)
    return ConfigState(False, "SenderFailed", wait.message, wait.cause)
