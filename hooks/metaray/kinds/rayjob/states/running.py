"""`Running`: what Ray and the submitter say, and the outcome that follows from it."""

from dataclasses import replace
from datetime import datetime, timedelta

from metaray.api.attempts import FailureCause
from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import ACTIVE_IN_RAY, FINAL_IN_RAY, Mode, RayJobInfo, Reason
from metaray.kinds.raycluster import dashboard
from metaray.kinds.raycluster.helpers import helper_pods
from metaray.kinds.rayjob import demand, failure_policy, job_id
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.failure import Diagnosis, Failure
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.states import initializing, lost
from metaray.kinds.rayjob.submitter import early_start, env_from, manifest, submitter_status
from metaray.kinds.rayjob.submitter.submitter_status import SubmitterEnd
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.reconcile.draft import AT_ONCE
from metaray.reconcile.facts import RayReply

_SUBMITTER_GRACE_SECONDS = 30
_MESSAGE_CHARACTERS = 25_000
_SHORT_JOB_SECONDS, _SHORT_JOB_POLL_SECONDS = 10, 0.4
_EXIT_SECONDS, _EXIT_POLL_SECONDS = 4, 0.15
_UNWATCHED_POLL_SECONDS = 15
_EVIDENCE = timedelta(seconds=8)
"""How long the kubelet and Ray get to report a loss that may lie behind a failure."""
_JOB_END_SECONDS = 15
"""By then a Job has noticed that its pod has ended, unless a sidecar keeps that pod running."""


def read_ray(rayjob: RayJob) -> RayReply:
    """Copies Ray's state of the job into the status. Where Ray cannot be asked, the termination message will do."""
    if rayjob.has_ended_in_ray:
        return RayReply(200)
    reply = dashboard.job(rayjob.sync, rayjob.status.ray_cluster_name, rayjob.status.job_id)
    if job_id.is_anothers(rayjob, reply.body):
        if not rayjob.status.job_status:
            job_id.fail_as_taken(rayjob)
        return RayReply(404)
    if reply.code == 200 and not _copy(rayjob, reply.body):
        reply = RayReply(error="its answer is not a job")
    if reply.code == 404:  # Ray answers, so this outage is over
        rayjob.status.job_status_check_failure_start_time = None
    if reply.code != 200 and rayjob.mode != Mode.HTTP and (end := submitter_status.of(rayjob)):
        report = submitter_status.termination_message(rayjob, end)
        if report.get("status") in FINAL_IN_RAY and _copy(rayjob, report):
            return RayReply(200)
    return reply


def advance(rayjob: RayJob, reply: RayReply) -> None:
    end = submitter_status.of(rayjob)
    if rayjob.mode == Mode.HTTP and rayjob.status.job_status:
        _drop_http_submitter(rayjob)
        end = None
    if rayjob.has_ended_in_ray:
        _conclude(rayjob, end)
    elif failure := lost.failure(rayjob, reply, end) or _submitters_failure(rayjob, end) or _silence(rayjob, reply):
        rayjob.fail(failure)
    else:
        _go_on(rayjob, reply, end)


def _copy(rayjob: RayJob, job: Json) -> bool:
    if job.get("status") not in (*ACTIVE_IN_RAY, *FINAL_IN_RAY):
        return False
    status = rayjob.status
    status.job_status = job["status"]
    message = env_from.hidden(job, str(job.get("message") or ""))
    status.message = message[-_MESSAGE_CHARACTERS:].encode(errors="replace").decode()
    status.ray_job_info = RayJobInfo(
        start_time=dashboard.time_of(job.get("start_time")), end_time=dashboard.time_of(job.get("end_time"))
    )
    status.job_status_check_failure_start_time = None
    if rayjob.has_ended_in_ray and not status.ray_job_info.end_time:
        status.ray_job_info.end_time = rayjob.sync.stamp
    return True


def _drop_http_submitter(rayjob: RayJob) -> None:
    """Until the stored status says that Ray had the job, this Job is the only proof that it was sent."""
    if job := submitter_status.observed_job(rayjob):
        if rayjob.sync.parent.status.get("jobStatus") or rayjob.has_ended_in_ray:
            rayjob.draft.drop(kinds.JOB, job.metadata, "Ray has the job")
        else:
            rayjob.draft.requeue_after(AT_ONCE)


def _conclude(rayjob: RayJob, end: SubmitterEnd | None) -> None:
    """Ends the attempt once the submitter has printed the log."""
    status, reason = rayjob.status, None
    if not end and _submitter_is_at_work(rayjob):
        ended = status.ray_job_info.end_time or rayjob.sync.now
        grace = timedelta(seconds=rayjob.sync.settings.ray_job_transition_grace_period_seconds)
        if not _has_passed(rayjob, ended + grace):
            rayjob.waiting = Wait(Cause.TERMINATING, "The job has ended in Ray. Waiting for its submitter to finish")
            waited = rayjob.sync.seconds_since(ended)
            slower = 1 if rayjob.mode == Mode.SIDECAR else waited / 4
            rayjob.draft.poll_after(_EXIT_POLL_SECONDS if waited < _EXIT_SECONDS else slower)
            return
        reason = Reason.GRACE_PERIOD_EXCEEDED
    if status.job_status == "FAILED":
        found = diagnosis.of_report(rayjob, submitter_status.termination_message(rayjob, end) if end else {})
        if found.is_settled or _has_passed(rayjob, (status.ray_job_info.end_time or rayjob.sync.now) + _EVIDENCE):
            rayjob.fail(Failure(reason or Reason.APP_FAILED, status.message, found))
        else:
            rayjob.waiting = Wait(Cause.TERMINATING, "The job has failed. Waiting for its pods to report why")
            rayjob.draft.poll_after(1)
    elif end and end.has_failed and manifest.has_own_command(rayjob) and submitter_status.speaks_for_the_job(rayjob):
        rayjob.fail(Failure.plain(Reason.SUBMISSION_FAILED, FailureCause.SUBMISSION_FAILED, end.cause))
    elif (stop := diagnosis.of_stop(rayjob) if status.job_status == "STOPPED" else None) and _has_rule(rayjob, stop):
        rayjob.fail(Failure(reason or Reason.APP_FAILED, status.message, stop))
    else:
        rayjob.complete(reason or "", status.message, stop)


def _has_rule(rayjob: RayJob, found: Diagnosis) -> bool:
    return bool(failure_policy.action_for(rayjob.spec, rayjob.status, found))


def _submitter_is_at_work(rayjob: RayJob) -> bool:
    if rayjob.mode == Mode.SIDECAR:
        return bool(submitter_status.head_pod(rayjob))
    if rayjob.mode != Mode.K8S_JOB or not submitter_status.observed_job(rayjob):
        return False
    if rayjob.status.job_status == "SUCCEEDED" and submitter_status.has_exited(rayjob):
        return False
    waited = rayjob.sync.seconds_since(rayjob.status.ray_job_info.end_time or rayjob.sync.now)
    return waited < _JOB_END_SECONDS or not submitter_status.outlives_its_container(rayjob)


def _submitters_failure(rayjob: RayJob, end: SubmitterEnd | None) -> Failure | None:
    if end and end.has_failed and (not rayjob.status.job_status or submitter_status.speaks_for_the_job(rayjob)):
        message = submitter_status.termination_message(rayjob, end).get("message", "")
        message = f"{end.cause}. {message}".strip()
        return Failure(
            Reason.SUBMISSION_FAILED, message, diagnosis.of_loss(rayjob, message, FailureCause.SUBMISSION_FAILED)
        )
    if not end or end.has_failed or rayjob.mode == Mode.HTTP:
        return None
    if not rayjob.draft.run_timer("SubmitterFinished", _SUBMITTER_GRACE_SECONDS).has_run_out:
        return None
    message = f"The RayJob submitter finished at {timestamp(end.at)} but the ray job did not reach terminal state"
    message += f" within {_SUBMITTER_GRACE_SECONDS}s"
    found = diagnosis.of_loss(rayjob, message, FailureCause.SUBMISSION_FAILED)
    return Failure(Reason.GRACE_PERIOD_EXCEEDED, message, found)


def _silence(rayjob: RayJob, reply: RayReply) -> Failure | None:
    """A silence that is too long is final, since the job may still run. One that has lost its head is retried."""
    if reply.code in (200, 404) or not _silence_is_too_long(rayjob, reply):
        return None
    message = _unreachable(reply).message
    if lost.head_is_gone(rayjob):
        failure = lost.of_job(rayjob, f"The head was lost, and the job with it. {message}")
        return replace(failure, is_lost=not lost.is_fault_tolerant(rayjob))  # its driver may be on a worker
    return Failure(Reason.STATUS_CHECK_TIMEOUT, message, diagnosis.of_loss(rayjob, message))


def _unreachable(reply: RayReply) -> Wait:
    why = reply.error or f"it answers {reply.code}"
    return Wait(Cause.RAY_UNREACHABLE, f"Ray cannot be asked about the job: {why}")


def _silence_is_too_long(rayjob: RayJob, reply: RayReply) -> bool:
    rayjob.waiting = _unreachable(reply)
    if not reply.was_asked or (reply.error == dashboard.DELEGATED and rayjob.mode == Mode.K8S_JOB):
        return False
    since = rayjob.status.job_status_check_failure_start_time or rayjob.sync.stamp
    rayjob.status.job_status_check_failure_start_time = since
    return rayjob.draft.run_timer("StatusCheck", rayjob.sync.settings.ray_job_status_check_timeout_seconds).has_run_out


def _go_on(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> None:
    if reply.code == 404:
        job = None if end else submitter_status.observed_job(rayjob)
        why = helper_pods.why_not_running(rayjob.sync, job) if job else None
        rayjob.waiting = Wait(Cause.SUBMITTING, f"Waiting for job {rayjob.status.job_id} to reach Ray").because(why)
        early_start.end_if_overtaken(rayjob)
    if end and end.has_failed and reply.code == 200:
        submitter_status.replace_follower(rayjob, end)
    is_ours = rayjob.mode == Mode.K8S_JOB and not manifest.has_own_command(rayjob)
    if is_ours or (rayjob.mode in (Mode.K8S_JOB, Mode.HTTP) and reply.code == 404):
        initializing.want_submitter(rayjob)
    seconds = _poll_seconds(rayjob, reply, end)
    rayjob.draft.poll_after(seconds)
    if reply.code == 200:
        rayjob.waiting = demand.infeasible(rayjob, rayjob.draft.stretched(seconds)) or rayjob.waiting


def _poll_seconds(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> float:
    """The older the job, the less often. A submitter's end wakes us anyway, so with one we can be slow."""
    status = rayjob.status
    since = status.job_status_check_failure_start_time or status.ray_job_info.start_time or status.start_time
    age = rayjob.sync.seconds_since(since or rayjob.sync.now)
    if reply.code not in (200, 404):
        return min(max(age / 5, 2), 15)
    if rayjob.mode == Mode.K8S_JOB and status.job_status and age < _SHORT_JOB_SECONDS:
        return _SHORT_JOB_POLL_SECONDS  # a Job takes seconds to end, which is much of a short job's time
    if rayjob.mode in (Mode.K8S_JOB, Mode.SIDECAR) and not end:
        slowest = _UNWATCHED_POLL_SECONDS if rayjob.source.is_shared else 60  # nothing tells us of that one's deletion
        return min(max(age / 2, 10), slowest) if status.job_status == "RUNNING" else min(max(age / 20, 1), 10)
    return min(max(age / 20, 0.3), _UNWATCHED_POLL_SECONDS)


def _has_passed(rayjob: RayJob, moment: datetime) -> bool:
    rayjob.draft.requeue_at(moment)
    return rayjob.sync.now >= moment
