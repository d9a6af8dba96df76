"""Every field of cleanup as deletion rules, and when each policy is due.

A rule whose condition names no status matches every outcome.
"""

from datetime import datetime, timedelta

from metaray.api.rayjob import DeletionCondition, DeletionRule, Policy, RayJobSpec, RayJobStatus, State
from metaray.settings import Settings


def schedule(spec: RayJobSpec, status: RayJobStatus, settings: Settings) -> dict[Policy, datetime]:
    """When each policy is first due, for a finished job."""
    if not status.is_finished or not status.end_time:
        return {}
    if spec.shares_a_cluster and status.is_stopping:  # nothing else would stop the driver, or show that it runs
        return {}
    times: dict[Policy, datetime] = {}
    for rule in matching(spec, status, settings):
        due = status.end_time + timedelta(seconds=rule.condition.ttl_seconds)
        times[rule.policy] = min(due, times.get(rule.policy, due))
    return times


def matching(spec: RayJobSpec, status: RayJobStatus, settings: Settings) -> list[DeletionRule]:
    rules = [rule for rule in _written(spec, settings) if _matches(rule.condition, status)]
    if spec.pool and not rules:  # a pool's cluster is never used again
        rules.append(_rule("DeleteCluster", 0))
    if spec.delete_after_seconds is not None:
        rules.append(_rule("DeleteSelf", spec.delete_after_seconds))
    return rules


def outcome(status: RayJobStatus) -> str:
    """A job that a deadline has failed is `STOPPED` in Ray, or was never there. To the rules it is `FAILED`."""
    return "FAILED" if status.job_deployment_status == State.FAILED else status.job_status


def _written(spec: RayJobSpec, settings: Settings) -> list[DeletionRule]:
    strategy, ttl = spec.deletion_strategy, spec.ttl_seconds_after_finished
    if strategy and strategy.deletion_rules:
        return strategy.deletion_rules
    if strategy:
        pair = {"SUCCEEDED": strategy.on_success, "FAILED": strategy.on_failure}
        return [
            _rule(chosen.policy, ttl, job_status) for job_status, chosen in pair.items() if chosen and chosen.policy
        ]
    if spec.delete_after_job_finishes:
        return [_rule("DeleteSelf", ttl)]
    if not spec.shutdown_after_job_finishes:
        return []
    leaves_it_to_the_operator = spec.delete_after_job_finishes is None and spec.delete_after_seconds is None
    if leaves_it_to_the_operator and settings.delete_ray_job_after_job_finishes:
        return [_rule("DeleteSelf", ttl)]
    return [_rule("DeleteCluster", ttl)]


def _rule(policy: Policy, ttl_seconds: int, job_status: str | None = None) -> DeletionRule:
    condition = DeletionCondition.model_validate({"ttlSeconds": ttl_seconds, "jobStatus": job_status})
    return DeletionRule(policy=policy, condition=condition)


def _matches(condition: DeletionCondition, status: RayJobStatus) -> bool:
    if condition.job_status:
        return condition.job_status == outcome(status)
    if condition.job_deployment_status:
        return condition.job_deployment_status == status.job_deployment_status
    return True
