"""`Running`: what Ray and the submitter say, and whether the attempt goes on."""

from dataclasses import replace

from metaray.api.attempts import FailureCause
from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import ACTIVE_IN_RAY, FINAL_IN_RAY, RayJobInfo, Reason, State
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.rayjob.attempt import job_id
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import demand, idle_gpus, lost, outcome, silence
from metaray.kinds.rayjob.submission import hiding
from metaray.kube.json import Json
from metaray.reconcile.facts import RayReply

_SUBMITTER_GRACE_SECONDS = 30
_MESSAGE_CHARACTERS = 25_000
_SHORT_JOB_SECONDS, _SHORT_JOB_POLL_SECONDS = 10, 0.4
_UNWATCHED_POLL_SECONDS, _SPARING_POLL_SECONDS, _WATCHED_POLL_SECONDS = 15, 30, 60
"""With all that a poll reads besides, these keep a job under one request in 12 s, which is a quarter of KubeRay's."""


def read_ray(rayjob: RayJob) -> RayReply:
    """Copies Ray's state of the job into the status. Where Ray cannot be asked, the termination message will do."""
    if rayjob.has_ended_in_ray:
        return RayReply(200)
    reply = rayjob.ray.job(rayjob.status.job_id)
    if job_id.is_anothers(rayjob, reply.body):
        if not rayjob.status.job_status:
            job_id.fail_as_taken(rayjob)
        return RayReply(404)
    if reply.code == 200 and reply.body.get("status") in (*ACTIVE_IN_RAY, *FINAL_IN_RAY):
        _copy(rayjob, reply.body)
        return reply
    if reply.code == 404:  # Ray answers, so this outage is over
        rayjob.status.job_status_check_failure_start_time = None
    submitter = rayjob.submitter
    report = submitter.termination_message() if submitter.follows_the_job and submitter.end() else {}
    if report.get("status") in FINAL_IN_RAY:
        _copy(rayjob, report)
        return RayReply(200)
    return RayReply(error="its answer is not a job") if reply.code == 200 else reply


def advance(rayjob: RayJob, reply: RayReply) -> None:
    rayjob.submitter.drop_if_done()
    if rayjob.has_ended_in_ray:
        outcome.conclude(rayjob)
        return
    lost.fail_if_lost(rayjob, reply)
    if rayjob.state == State.RUNNING:
        _fail_with_the_submitter(rayjob)
    if rayjob.state == State.RUNNING and reply.code not in (200, 404):
        _endure_silence(rayjob, reply)
    if rayjob.state == State.RUNNING:
        _go_on(rayjob, reply)


def _copy(rayjob: RayJob, job: Json) -> None:
    status = rayjob.status
    status.job_status = job["status"]
    message = hiding.hidden(job, str(job.get("message") or ""))
    status.message = message[-_MESSAGE_CHARACTERS:].encode(errors="replace").decode()
    status.ray_job_info = RayJobInfo(
        start_time=dashboard.time_of(job.get("start_time")), end_time=dashboard.time_of(job.get("end_time"))
    )
    status.job_status_check_failure_start_time = None
    if rayjob.has_ended_in_ray and not status.ray_job_info.end_time:
        status.ray_job_info.end_time = rayjob.sync.stamp


def _fail_with_the_submitter(rayjob: RayJob) -> None:
    """If that has failed, or has long finished although the job has not."""
    submitter, end = rayjob.submitter, rayjob.submitter.end()
    if not end:
        return
    if end.has_failed:
        if not rayjob.status.job_status or submitter.speaks_for_the_job():
            message = f"{end.cause}. {submitter.termination_message().get('message', '')}".strip()
            _fail_as_submission(rayjob, Reason.SUBMISSION_FAILED, message)
        return
    if submitter.follows_the_job and rayjob.draft.run_timer("SubmitterFinished", _SUBMITTER_GRACE_SECONDS).has_run_out:
        message = f"The RayJob submitter finished at {timestamp(end.at)} but the ray job did not reach terminal state"
        _fail_as_submission(rayjob, Reason.GRACE_PERIOD_EXCEEDED, f"{message} within {_SUBMITTER_GRACE_SECONDS}s")


def _fail_as_submission(rayjob: RayJob, reason: Reason, message: str) -> None:
    rayjob.fail(Failure(reason, message, diagnosis.of_loss(rayjob, message, FailureCause.SUBMISSION_FAILED)))


def _endure_silence(rayjob: RayJob, reply: RayReply) -> None:
    """A silence that is too long is final, since the job may still run. One that has lost its head is retried."""
    status, settings = rayjob.status, rayjob.sync.settings
    message = f"Ray cannot be asked about the job: {reply.error or f'it answers {reply.code}'}"
    rayjob.waiting = Wait(Cause.RAY_UNREACHABLE, message)
    is_left_to_the_submitter = reply.error == dashboard.DELEGATED and rayjob.submitter.follows_the_job
    if not reply.was_asked or is_left_to_the_submitter:
        return
    status.job_status_check_failure_start_time = status.job_status_check_failure_start_time or rayjob.sync.stamp
    if not rayjob.draft.run_timer("StatusCheck", settings.ray_job_status_check_timeout_seconds).has_run_out:
        return
    if lost.head_is_gone(rayjob):
        failure = lost.of_job(rayjob, f"The head was lost, and the job with it. {message}")
        rayjob.fail(replace(failure, is_lost=not lost.is_fault_tolerant(rayjob)))  # its driver may be on a worker
    else:
        rayjob.fail(Failure(Reason.STATUS_CHECK_TIMEOUT, message, diagnosis.of_loss(rayjob, message)))


def _go_on(rayjob: RayJob, reply: RayReply) -> None:
    submitter = rayjob.submitter
    if reply.code == 404:
        job = None if submitter.end() else submitter.job
        why = helper_pods.why_not_running(rayjob.sync, job) if job else None
        rayjob.waiting = Wait(Cause.SUBMITTING, f"Waiting for job {rayjob.status.job_id} to reach Ray").because(why)
    submitter.keep_going(reply)
    seconds = _poll_seconds(rayjob, reply)
    rayjob.draft.poll_after(seconds)
    if reply.code == 200:
        _look_inside(rayjob, reply.body, rayjob.draft.stretched(seconds))


def _look_inside(rayjob: RayJob, job: Json, poll_seconds: float) -> None:
    rayjob.waiting = demand.infeasible(rayjob, poll_seconds) or rayjob.waiting
    if rayjob.status.job_status == "RUNNING":
        idle_gpus.watch(rayjob, job, poll_seconds)
        silence.watch(rayjob, job, poll_seconds)


def _poll_seconds(rayjob: RayJob, reply: RayReply) -> float:
    """The older the job, the less often. A submitter's end wakes us anyway, so with one we can be slow."""
    status, submitter = rayjob.status, rayjob.submitter
    since = status.job_status_check_failure_start_time or status.ray_job_info.start_time or status.start_time
    age = rayjob.sync.seconds_since(since or rayjob.sync.now)
    if reply.code not in (200, 404):
        return _between(2, age / 5, _UNWATCHED_POLL_SECONDS)
    reads_more = silence.is_watched_closely(rayjob) or idle_gpus.is_watched(rayjob)
    unwatched = _SPARING_POLL_SECONDS if reads_more else _UNWATCHED_POLL_SECONDS
    is_followed_by_a_job = submitter.follows_the_job and not submitter.is_in_the_head
    if is_followed_by_a_job and status.job_status and age < _SHORT_JOB_SECONDS:
        return _SHORT_JOB_POLL_SECONDS  # a Job takes seconds to end, which is much of a short job's time
    if not submitter.follows_the_job or submitter.end():
        return _between(0.3, age / 20, unwatched)
    if status.job_status != "RUNNING":
        return _between(1, age / 20, 10)
    # Nothing tells us of the deletion of a cluster that is no child.
    return _between(10, age / 2, _WATCHED_POLL_SECONDS if rayjob.source.is_child else unwatched)


def _between(least: float, value: float, most: float) -> float:
    return min(max(value, least), most)
