"""The outcome of a job that has ended in Ray. It is recorded once the submitter has printed the output."""

from datetime import datetime, timedelta

from metaray.api.attempts import FailureCause
from metaray.api.causes import Cause, Wait
from metaray.api.rayjob import Reason
from metaray.kinds.rayjob.attempt import failure_policy
from metaray.kinds.rayjob.attempt.failure import Failure
from metaray.kinds.rayjob.diagnosis import diagnosis
from metaray.kinds.rayjob.rayjob import RayJob

_EXIT_SECONDS, _EXIT_POLL_SECONDS = 4, 0.15
_EVIDENCE = timedelta(seconds=8)
"""How long the kubelet and Ray get to report a loss that may lie behind a failure."""


def conclude(rayjob: RayJob) -> None:
    submitter, reason = rayjob.submitter, None
    if not submitter.end() and submitter.is_at_work():
        limit = _end_time(rayjob) + timedelta(seconds=rayjob.sync.settings.ray_job_transition_grace_period_seconds)
        if rayjob.sync.now < limit:
            _wait_for_the_submitter(rayjob, limit)
            return
        reason = Reason.GRACE_PERIOD_EXCEEDED
    if rayjob.status.job_status == "FAILED":
        _fail_once_explained(rayjob, reason or Reason.APP_FAILED)
    elif own_programs_failure := _failure_of_own_program(rayjob):
        rayjob.fail(own_programs_failure)
    elif rayjob.status.job_status == "STOPPED":
        _conclude_a_stop(rayjob, reason)
    else:
        rayjob.complete(reason or "", rayjob.status.message)


def _end_time(rayjob: RayJob) -> datetime:
    return rayjob.status.ray_job_info.end_time or rayjob.sync.now


def _wait_for_the_submitter(rayjob: RayJob, limit: datetime) -> None:
    rayjob.waiting = Wait(Cause.TERMINATING, "The job has ended in Ray. Waiting for its submitter to finish")
    rayjob.draft.requeue_at(limit)
    waited = rayjob.sync.seconds_since(_end_time(rayjob))
    if waited < _EXIT_SECONDS:
        rayjob.draft.poll_after(_EXIT_POLL_SECONDS)
    elif rayjob.submitter.is_in_the_head:
        rayjob.draft.poll_after(1)
    else:
        rayjob.draft.poll_after(waited / 4)


def _fail_once_explained(rayjob: RayJob, reason: Reason) -> None:
    submitter = rayjob.submitter
    found = diagnosis.of_report(rayjob, submitter.termination_message() if submitter.end() else {})
    limit = _end_time(rayjob) + _EVIDENCE
    if found.is_settled or rayjob.sync.now >= limit:
        rayjob.fail(Failure(reason, rayjob.status.message, found))
        return
    rayjob.waiting = Wait(Cause.TERMINATING, "The job has failed. Waiting for its pods to report why")
    rayjob.draft.requeue_at(limit)
    rayjob.draft.poll_after(1)


def _failure_of_own_program(rayjob: RayJob) -> Failure | None:
    submitter, end = rayjob.submitter, rayjob.submitter.end()
    if end and end.has_failed and submitter.has_own_command and submitter.speaks_for_the_job():
        return Failure.plain(Reason.SUBMISSION_FAILED, FailureCause.SUBMISSION_FAILED, end.cause)
    return None


def _conclude_a_stop(rayjob: RayJob, reason: Reason | None) -> None:
    """A job that somebody has stopped is complete, unless a rule of `failurePolicy` names that."""
    found = diagnosis.of_stop(rayjob)
    if failure_policy.action_for(rayjob.spec, rayjob.status, found):
        rayjob.fail(Failure(reason or Reason.APP_FAILED, rayjob.status.message, found))
    else:
        rayjob.complete(reason or "", rayjob.status.message, found)
