"""`Running`: what Ray and the submitter say, and the outcome that follows from it."""

from datetime import UTC, datetime, timedelta

from metaray.api.base import timestamp
from metaray.api.rayjob import FINAL_IN_RAY, Mode, RayJobInfo
from metaray.cluster import dashboard, fault_tolerance, helper_jobs
from metaray.decision.facts import RayReply
from metaray.job import head_start, starting, submitter, submitter_end
from metaray.job.run import Run
from metaray.job.submitter_end import End
from metaray.kube import kinds
from metaray.kube.json import Json

_GRACE_REASON = "JobDeploymentStatusTransitionGracePeriodExceeded"
_SUBMITTER_GRACE = timedelta(seconds=30)
_MESSAGE_CHARACTERS = 25_000
_SHORT_JOB_SECONDS, _SHORT_JOB_POLL_SECONDS = 10, 0.4
_EXIT_SECONDS, _EXIT_POLL_SECONDS = 4, 0.15


def read_ray(run: Run) -> RayReply:
    """Copies Ray's word on the job into the status. Where Ray cannot be asked, the submitter's last word will do."""
    if run.has_ended_in_ray:
        return RayReply(200)
    reply = dashboard.ask(run.sync, run.status.ray_cluster_name, "api", "jobs", run.status.job_id)
    if reply.code == 200 and not _copy(run, reply.body):
        reply = RayReply(error="its answer is not a job")
    if reply.code != 200 and run.mode != Mode.HTTP and (end := submitter_end.of(run)):
        word = submitter_end.last_word(run, end)
        if word.get("status") in FINAL_IN_RAY and _copy(run, word):
            return RayReply(200)
    return reply


def advance(run: Run, reply: RayReply) -> None:
    end = submitter_end.of(run)
    if run.mode == Mode.HTTP and reply.code == 200 and (job := submitter_end.observed_job(run)):
        run.draft.drop(kinds.JOB, job.metadata, "Ray has the job")
        end = None
    if run.has_ended_in_ray:
        _conclude(run, end)
    elif loss := _loss(run, reply, end):
        run.fail("AppFailed", loss)
    elif end and end.has_failed:
        run.fail("SubmissionFailed", f"{end.cause}. {submitter_end.last_word(run, end).get('message', '')}".strip())
    elif end and run.mode != Mode.HTTP and _has_passed(run, end.at + _SUBMITTER_GRACE):
        run.status.job_status = "FAILED"
        within = f"within {_SUBMITTER_GRACE.seconds}s"
        message = f"The RayJob submitter finished at {timestamp(end.at)} but the ray job did not reach terminal state"
        run.fail(_GRACE_REASON, f"{message} {within}")
    elif reply.code not in (200, 404) and _silence_is_too_long(run, reply):
        run.fail("JobStatusCheckTimeoutExceeded", run.waiting)
    else:
        _go_on(run, reply, end)


def _copy(run: Run, job: Json) -> bool:
    if job.get("status") not in ("PENDING", "RUNNING", *FINAL_IN_RAY):
        return False
    status = run.status
    status.job_status = job["status"]
    status.message = str(job.get("message") or "")[-_MESSAGE_CHARACTERS:].encode(errors="replace").decode()
    status.ray_job_info = RayJobInfo(start_time=_time(job.get("start_time")), end_time=_time(job.get("end_time")))
    status.job_status_check_failure_start_time = None
    if run.has_ended_in_ray and not status.ray_job_info.end_time:
        status.ray_job_info.end_time = run.sync.stamp
    return True


def _time(milliseconds: object) -> datetime | None:
    is_time = isinstance(milliseconds, int | float) and 0 < milliseconds < 1e14
    return datetime.fromtimestamp(milliseconds // 1000, UTC) if is_time else None  # type: ignore[operator]


def _conclude(run: Run, end: End | None) -> None:
    """Ends the attempt once the submitter has printed the log."""
    status, reason = run.status, ""
    has_submitter = submitter_end.head_pod(run) if run.mode == Mode.SIDECAR else submitter_end.observed_job(run)
    is_awaited = run.mode in (Mode.K8S_JOB, Mode.SIDECAR) and has_submitter and not end
    if is_awaited and not (status.job_status == "SUCCEEDED" and submitter_end.has_exited(run)):
        ended = status.ray_job_info.end_time or run.sync.now
        if not _has_passed(run, ended + timedelta(seconds=run.sync.settings.ray_job_transition_grace_period_seconds)):
            run.waiting = "The job has ended in Ray. Waiting for its submitter to finish"
            if run.sync.seconds_since(ended) < _EXIT_SECONDS:
                run.draft.wake_in(_EXIT_POLL_SECONDS)
            elif run.mode == Mode.SIDECAR:
                run.draft.wake_in(1)
            return
        reason = _GRACE_REASON
    if status.job_status == "FAILED":
        run.fail(reason or "AppFailed", status.message)
    elif end and end.has_failed and submitter.has_own_command(run):
        run.fail("SubmissionFailed", end.cause)
    else:
        run.complete(reason, status.message)


def _loss(run: Run, reply: RayReply, end: End | None) -> str | None:
    """Why the job is gone for good, if it is."""
    if reply.code == 200 or run.mode in (Mode.HTTP, Mode.INTERACTIVE) or run.sync.facts.offline:
        return None
    if run.mode == Mode.SIDECAR and run.cluster and not submitter_end.head_pod(run):
        return "The head pod is gone, and the job with it"
    if reply.code == 404 and end and not end.has_failed:
        return f"The submitter has finished, but Ray does not know job {run.status.job_id}"
    if not run.status.job_status or submitter.has_own_command(run):
        return None
    job = submitter_end.observed_job(run)
    was_replaced = bool(job and not end and (job.status.get("failed") or job.status.get("terminating")))
    if reply.code != 404 and not (was_replaced and _head_has_restarted(run)):
        return None
    if job and was_replaced:
        run.draft.drop(kinds.JOB, job.metadata, "its new pod would run the job a second time")
    return "The head has lost its state, and the job with it"


def _head_has_restarted(run: Run) -> bool:
    if not run.cluster or fault_tolerance.is_on(run.cluster.cluster):
        return False
    ready, submitted = run.cluster.status.condition("HeadPodReady"), run.status.ray_job_info.start_time
    return bool(ready and submitted and (ready.status != "True" or ready.last_transition_time > submitted))


def _silence_is_too_long(run: Run, reply: RayReply) -> bool:
    run.waiting = f"Ray cannot be asked about the job: {reply.error or f'it answers {reply.code}'}"
    if run.sync.facts.offline or (reply.error == dashboard.DELEGATED and run.mode == Mode.K8S_JOB):
        return False
    since = run.status.job_status_check_failure_start_time or run.sync.stamp
    run.status.job_status_check_failure_start_time = since
    return _has_passed(run, since + timedelta(seconds=run.sync.settings.ray_job_status_check_timeout_seconds))


def _go_on(run: Run, reply: RayReply, end: End | None) -> None:
    if reply.code == 404:
        run.waiting = f"Waiting for job {run.status.job_id} to reach Ray"
        if not end and (job := submitter_end.observed_job(run)) and (trouble := helper_jobs.trouble(run.sync, job)):
            run.waiting += f". {trouble}"
        head_start.end_if_overtaken(run)
    if run.mode == Mode.HTTP and reply.code == 404:
        if end and (job := submitter_end.observed_job(run)):
            run.draft.drop(kinds.JOB, job.metadata, "Ray has lost the job that it submitted")
        run.status.job_status_check_failure_start_time = None
        starting.want_submitter(run)
    elif run.mode == Mode.K8S_JOB and (not submitter.has_own_command(run) or reply.code == 404):
        starting.want_submitter(run)
    run.draft.wake_in(_poll_seconds(run, reply, end))


def _poll_seconds(run: Run, reply: RayReply, end: End | None) -> float:
    """The older the job, the less often. A submitter's end wakes us anyway, so with one we can be slow."""
    status = run.status
    since = status.job_status_check_failure_start_time or status.ray_job_info.start_time or status.start_time
    age = run.sync.seconds_since(since or run.sync.now)
    if reply.code not in (200, 404):
        return min(max(age / 5, 2), 15)
    if run.mode == Mode.K8S_JOB and status.job_status and age < _SHORT_JOB_SECONDS:
        return _SHORT_JOB_POLL_SECONDS  # a Job takes seconds to end, which is much of a short job's time
    if run.mode in (Mode.K8S_JOB, Mode.SIDECAR) and not end:
        return min(max(age / 2, 10), 60) if status.job_status == "RUNNING" else min(max(age / 20, 1), 10)
    return min(max(age / 20, 0.3), 10)


def _has_passed(run: Run, moment: datetime) -> bool:
    run.draft.wake_at(moment)
    return run.sync.now >= moment
