"""`Running`: what Ray and the submitter say, and the outcome that follows from it."""

from datetime import UTC, datetime, timedelta

from metaray.api.base import timestamp
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import FINAL_IN_RAY, Mode, RayJobInfo, Reason
from metaray.cluster import dashboard
from metaray.cluster.features import fault_tolerance
from metaray.cluster.helpers import helper_pods
from metaray.decision.facts import RayReply
from metaray.job.failure import Failure
from metaray.job.rayjob import RayJob
from metaray.job.states import initializing
from metaray.job.submitter import early_start, manifest, submitter_status
from metaray.job.submitter.submitter_status import SubmitterEnd
from metaray.kube import kinds
from metaray.kube.json import Json

_SUBMITTER_GRACE = timedelta(seconds=30)
_MESSAGE_CHARACTERS = 25_000
_SHORT_JOB_SECONDS, _SHORT_JOB_POLL_SECONDS = 10, 0.4
_EXIT_SECONDS, _EXIT_POLL_SECONDS = 4, 0.15


def read_ray(rayjob: RayJob) -> RayReply:
    """Copies Ray's state of the job into the status. Where Ray cannot be asked, the termination message will do."""
    if rayjob.has_ended_in_ray:
        return RayReply(200)
    reply = dashboard.ask(rayjob.sync, rayjob.status.ray_cluster_name, "api", "jobs", rayjob.status.job_id)
    if reply.code == 200 and not _copy(rayjob, reply.body):
        reply = RayReply(error="its answer is not a job")
    if reply.code != 200 and rayjob.mode != Mode.HTTP and (end := submitter_status.of(rayjob)):
        report = submitter_status.termination_message(rayjob, end)
        if report.get("status") in FINAL_IN_RAY and _copy(rayjob, report):
            return RayReply(200)
    return reply


def advance(rayjob: RayJob, reply: RayReply) -> None:
    end = submitter_status.of(rayjob)
    if rayjob.mode == Mode.HTTP and reply.code == 200 and (job := submitter_status.observed_job(rayjob)):
        rayjob.draft.drop(kinds.JOB, job.metadata, "Ray has the job")
        end = None
    if rayjob.has_ended_in_ray:
        _conclude(rayjob, end)
    elif loss := _loss(rayjob, reply, end):
        rayjob.fail(Failure(Reason.APP_FAILED, loss))
    elif end and end.has_failed:
        rayjob.fail(
            Failure(
                Reason.SUBMISSION_FAILED,
                f"{end.cause}. {submitter_status.termination_message(rayjob, end).get('message', '')}".strip(),
            )
        )
    elif end and rayjob.mode != Mode.HTTP and _has_passed(rayjob, end.at + _SUBMITTER_GRACE):
        rayjob.status.job_status = "FAILED"
        within = f"within {_SUBMITTER_GRACE.seconds}s"
        message = f"The RayJob submitter finished at {timestamp(end.at)} but the ray job did not reach terminal state"
        rayjob.fail(Failure(Reason.GRACE_PERIOD_EXCEEDED, f"{message} {within}"))
    elif reply.code not in (200, 404) and _silence_is_too_long(rayjob, reply):
        rayjob.fail(Failure(Reason.STATUS_CHECK_TIMEOUT, _unreachable(reply).message))
    else:
        _go_on(rayjob, reply, end)


def _copy(rayjob: RayJob, job: Json) -> bool:
    if job.get("status") not in ("PENDING", "RUNNING", *FINAL_IN_RAY):
        return False
    status = rayjob.status
    status.job_status = job["status"]
    status.message = str(job.get("message") or "")[-_MESSAGE_CHARACTERS:].encode(errors="replace").decode()
    status.ray_job_info = RayJobInfo(start_time=_time(job.get("start_time")), end_time=_time(job.get("end_time")))
    status.job_status_check_failure_start_time = None
    if rayjob.has_ended_in_ray and not status.ray_job_info.end_time:
        status.ray_job_info.end_time = rayjob.sync.stamp
    return True


def _time(milliseconds: object) -> datetime | None:
    is_time = isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14
    return datetime.fromtimestamp(milliseconds // 1000, UTC) if is_time else None  # type: ignore[operator]


def _conclude(rayjob: RayJob, end: SubmitterEnd | None) -> None:
    """Ends the attempt once the submitter has printed the log."""
    status, reason = rayjob.status, None
    has_submitter = (
        submitter_status.head_pod(rayjob) if rayjob.mode == Mode.SIDECAR else submitter_status.observed_job(rayjob)
    )
    is_awaited = rayjob.mode in (Mode.K8S_JOB, Mode.SIDECAR) and has_submitter and not end
    if is_awaited and not (status.job_status == "SUCCEEDED" and submitter_status.has_exited(rayjob)):
        ended = status.ray_job_info.end_time or rayjob.sync.now
        if not _has_passed(
            rayjob, ended + timedelta(seconds=rayjob.sync.settings.ray_job_transition_grace_period_seconds)
        ):
            rayjob.waiting = Wait(Cause.TERMINATING, "The job has ended in Ray. Waiting for its submitter to finish")
            if rayjob.sync.seconds_since(ended) < _EXIT_SECONDS:
                rayjob.draft.wake_in(_EXIT_POLL_SECONDS)
            elif rayjob.mode == Mode.SIDECAR:
                rayjob.draft.wake_in(1)
            return
        reason = Reason.GRACE_PERIOD_EXCEEDED
    if status.job_status == "FAILED":
        rayjob.fail(Failure(reason or Reason.APP_FAILED, status.message))
    elif end and end.has_failed and manifest.has_own_command(rayjob):
        rayjob.fail(Failure(Reason.SUBMISSION_FAILED, end.cause))
    else:
        rayjob.complete(reason or "", status.message)


def _loss(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> str | None:
    """Why the job is gone for good, if it is."""
    if reply.code == 200 or rayjob.mode in (Mode.HTTP, Mode.INTERACTIVE) or rayjob.sync.facts.offline:
        return None
    if rayjob.mode == Mode.SIDECAR and rayjob.cluster and not submitter_status.head_pod(rayjob):
        return "The head pod is gone, and the job with it"
    if reply.code == 404 and end and not end.has_failed:
        return f"The submitter has finished, but Ray does not know job {rayjob.status.job_id}"
    if not rayjob.status.job_status or manifest.has_own_command(rayjob):
        return None
    job = submitter_status.observed_job(rayjob)
    was_replaced = bool(job and not end and (job.status.get("failed") or job.status.get("terminating")))
    if reply.code != 404 and not (was_replaced and _head_has_restarted(rayjob)):
        return None
    if job and was_replaced:
        rayjob.draft.drop(kinds.JOB, job.metadata, "its new pod would run the job a second time")
    return "The head has lost its state, and the job with it"


def _head_has_restarted(rayjob: RayJob) -> bool:
    if not rayjob.cluster or fault_tolerance.is_on(rayjob.cluster.cluster):
        return False
    ready, submitted = rayjob.cluster.status.condition("HeadPodReady"), rayjob.status.ray_job_info.start_time
    return bool(ready and submitted and (ready.status != "True" or ready.last_transition_time > submitted))


def _unreachable(reply: RayReply) -> Wait:
    why = reply.error or f"it answers {reply.code}"
    return Wait(Cause.RAY_UNREACHABLE, f"Ray cannot be asked about the job: {why}")


def _silence_is_too_long(rayjob: RayJob, reply: RayReply) -> bool:
    rayjob.waiting = _unreachable(reply)
    if rayjob.sync.facts.offline or (reply.error == dashboard.DELEGATED and rayjob.mode == Mode.K8S_JOB):
        return False
    since = rayjob.status.job_status_check_failure_start_time or rayjob.sync.stamp
    rayjob.status.job_status_check_failure_start_time = since
    return _has_passed(rayjob, since + timedelta(seconds=rayjob.sync.settings.ray_job_status_check_timeout_seconds))


def _go_on(rayjob: RayJob, reply: RayReply, end: SubmitterEnd | None) -> None:
    if reply.code == 404:
        job = None if end else submitter_status.observed_job(rayjob)
        why = helper_pods.why_not_running(rayjob.sync, job) if job else None
        rayjob.waiting = Wait(Cause.SUBMITTING, f"Waiting for job {rayjob.status.job_id} to reach Ray").because(why)
        early_start.end_if_overtaken(rayjob)
    if rayjob.mode == Mode.HTTP and reply.code == 404:
        if end and (job := submitter_status.observed_job(rayjob)):
            rayjob.draft.drop(kinds.JOB, job.metadata, "Ray has lost the job that it submitted")
        rayjob.status.job_status_check_failure_start_time = None
        initializing.want_submitter(rayjob)
    elif rayjob.mode == Mode.K8S_JOB and (not manifest.has_own_command(rayjob) or reply.code == 404):
        initializing.want_submitter(rayjob)
    rayjob.draft.wake_in(_poll_seconds(rayjob, reply, end))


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
        return min(max(age / 2, 10), 60) if status.job_status == "RUNNING" else min(max(age / 20, 1), 10)
    return min(max(age / 20, 0.3), 10)


def _has_passed(rayjob: RayJob, moment: datetime) -> bool:
    rayjob.draft.wake_at(moment)
    return rayjob.sync.now >= moment
