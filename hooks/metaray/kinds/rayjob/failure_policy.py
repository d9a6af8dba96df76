"""`failurePolicy`: which failures are tried again, and how soon."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from metaray.api.attempts import Attempt, FailureCause
from metaray.api.base import Problem
from metaray.api.rayjob import Mode, RayJobSpec, RayJobStatus
from metaray.kinds.rayjob.failure import Diagnosis
from metaray.reconcile.backoff import LONGEST_SECONDS

IGNORE, COUNT, FAIL_JOB = "Ignore", "Count", "FailJob"
_FIRST_WAIT_SECONDS = 5
_QUICK = timedelta(minutes=10)


def action_for(spec: RayJobSpec, status: RayJobStatus, diagnosis: Diagnosis) -> str | None:
    """That of the first rule that matches."""
    policy = spec.failure_policy
    for rule in policy.in_order if policy else ():
        has_cause = not rule.on_causes or diagnosis.cause in rule.on_causes
        if policy and has_cause and (not rule.on_exit_codes or diagnosis.exit_code in rule.on_exit_codes):
            return COUNT if rule.action == IGNORE and status.ignored_failures >= policy.ignore_limit else rule.action
    return None


def allows_a_retry(spec: RayJobSpec) -> bool:
    rules = spec.failure_policy.in_order if spec.failure_policy else []
    return spec.backoff_limit > 0 or any(rule.action == IGNORE for rule in rules)


def next_attempt_time(spec: RayJobSpec, status: RayJobStatus) -> datetime | None:
    """One quick failure is tried again at once. The wait doubles with each that follows it."""
    in_a_row = list(takewhile(_is_quick_failure, reversed(status.attempts)))
    if not spec.failure_policy or len(in_a_row) < 2 or not in_a_row[0].end_time:
        return None
    return in_a_row[0].end_time + timedelta(
        seconds=min(_FIRST_WAIT_SECONDS * 2 ** (len(in_a_row) - 2), LONGEST_SECONDS)
    )


def problems(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.failure_policy:
        return
    if spec.failure_policy.ignore_limit < 0:
        yield Problem(("failurePolicy", "ignoreLimit"), "cannot be negative")
    for index, rule in enumerate(spec.failure_policy.in_order):
        path = ("failurePolicy", "rules", index)
        if not rule.on_causes and not rule.on_exit_codes:
            yield Problem(path, "needs onCauses or onExitCodes")
        if any(cause not in tuple(FailureCause) for cause in rule.on_causes):
            yield Problem((*path, "onCauses"), f"must be some of {', '.join(FailureCause)}")
        if any(not 0 < code < 256 for code in rule.on_exit_codes):
            yield Problem((*path, "onExitCodes"), "must be from 1 to 255. For a signal, add 128 to its number")
        if rule.action == IGNORE and spec.submission_mode == Mode.INTERACTIVE:
            yield Problem(
                (*path, "action"), "cannot be Ignore in InteractiveMode, where only you can submit the job again"
            )


def _is_quick_failure(attempt: Attempt) -> bool:
    began = attempt.submission_time or attempt.end_time
    return bool(attempt.cause and began and attempt.end_time and attempt.end_time - began < _QUICK)
