"""`failurePolicy`: which failures are tried again, and how soon."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from metaray.api.attempts import Attempt, FailureCause, FailureRule
from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec, RayJobStatus
from metaray.kinds.rayjob.attempt.failure import Diagnosis
from metaray.reconcile.backoff import LONGEST_SECONDS

IGNORE, COUNT = "Ignore", "Count"
_FIRST_WAIT_SECONDS = 5
_QUICK = timedelta(minutes=10)


def rules_of(spec: RayJobSpec) -> list[FailureRule]:
    return spec.failure_policy.in_order if spec.failure_policy else []


def action_for(spec: RayJobSpec, status: RayJobStatus, diagnosis: Diagnosis) -> str | None:
    """That of the first rule that matches."""
    rule = next((rule for rule in rules_of(spec) if _matches(rule, diagnosis)), None)
    if not rule or not spec.failure_policy:
        return None
    if rule.action == IGNORE and status.ignored_failures >= spec.failure_policy.ignore_limit:
        return COUNT
    return rule.action


def allows_a_retry(spec: RayJobSpec) -> bool:
    return spec.backoff_limit > 0 or any(rule.action == IGNORE for rule in rules_of(spec))


def next_attempt_time(spec: RayJobSpec, status: RayJobStatus) -> datetime | None:
    """One quick failure is tried again at once. The wait doubles with each that follows it."""
    in_a_row = list(takewhile(_is_quick_failure, reversed(status.attempts)))
    if not spec.failure_policy or len(in_a_row) < 2 or not in_a_row[0].end_time:
        return None
    seconds = min(_FIRST_WAIT_SECONDS * 2 ** (len(in_a_row) - 2), LONGEST_SECONDS)
    return in_a_row[0].end_time + timedelta(seconds=seconds)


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


def _matches(rule: FailureRule, diagnosis: Diagnosis) -> bool:
    if rule.on_causes and diagnosis.cause not in rule.on_causes:
        return False
    return not rule.on_exit_codes or diagnosis.exit_code in rule.on_exit_codes


def _is_quick_failure(attempt: Attempt) -> bool:
    began = attempt.submission_time or attempt.end_time
    return bool(attempt.cause and began and attempt.end_time and attempt.end_time - began < _QUICK)
