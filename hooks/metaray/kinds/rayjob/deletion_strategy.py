"""`deletionStrategy` and the simpler fields of cleanup: what goes after the end, and when."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from metaray.api.base import Problem
from metaray.api.rayjob import (
    DeletionCondition,
    DeletionRule,
    DeletionStrategy,
    Policy,
    RayJobSpec,
    RayJobStatus,
    State,
)
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import kinds
from metaray.kube.json import Json
from metaray.kube.schema import Path
from metaray.protocol.objects import Meta, mappings
from metaray.settings import Settings

_BY_STRENGTH: tuple[Policy, ...] = ("DeleteNone", "DeleteWorkers", "DeleteCluster", "DeleteSelf")
_FIELD = "deletionStrategy"
_CLUSTER_KEPT = "ClusterKept"


def schedule(spec: RayJobSpec, status: RayJobStatus, settings: Settings) -> dict[Policy, datetime]:
    """When each policy is due for a finished job."""
    if not status.is_finished or not status.end_time:
        return {}
    delays = _delays(spec, status, settings)
    if spec.pool and not delays:  # a pool's cluster is never used again
        delays = [("DeleteCluster", 0)]
    if spec.delete_after_seconds is not None:
        delays.append(("DeleteSelf", spec.delete_after_seconds))
    if spec.shares_a_cluster and status.is_stopping:  # nothing else would stop the driver, or show that it runs
        return {}
    earliest_last = sorted(delays, key=lambda delay: -delay[1])
    return {policy: status.end_time + timedelta(seconds=seconds) for policy, seconds in earliest_last}


def due_policies(rayjob: RayJob) -> set[Policy]:
    """Those that delete something."""
    times = schedule(rayjob.spec, rayjob.status, rayjob.sync.settings)
    return {policy for policy, moment in times.items() if moment <= rayjob.sync.now and policy != "DeleteNone"}


def apply(rayjob: RayJob, *, may_delete: bool) -> None:
    """Carries out the policies that are due. Deleting the RayJob itself is left to the janitor."""
    times = schedule(rayjob.spec, rayjob.status, rayjob.sync.settings)
    for moment in times.values():
        rayjob.draft.requeue_at(moment)
    _report_a_gap(rayjob, is_covered=bool(times))
    due = due_policies(rayjob) if may_delete else set()
    for cluster in rayjob.sync.children.of(kinds.RAY_CLUSTER).values():
        if due & {"DeleteCluster", "DeleteSelf"}:
            rayjob.draft.drop(kinds.RAY_CLUSTER, cluster.metadata, "the job has finished")
        elif "DeleteWorkers" in due:
            _suspend_workers(rayjob, cluster.metadata, cluster.spec)
    owner = rayjob.sync.meta.controller
    if "DeleteSelf" in due and owner and owner.kind not in (kinds.JANITOR.name, kinds.RAY_CRON_JOB.name):
        for job in rayjob.sync.children.of(kinds.JOB).values():
            rayjob.draft.drop(kinds.JOB, job.metadata, "the job has expired")
        message = f"The job is due for deletion, but only its controller, {owner.kind} {owner.name}, can delete it"
        rayjob.status.set_condition("DeletionBlocked", True, "ControlledByAnother", message, rayjob.sync.now)
    else:
        rayjob.status.clear_condition("DeletionBlocked")


def problems(spec: RayJobSpec, settings: Settings) -> Iterator[Problem]:
    strategy = spec.deletion_strategy
    if not strategy:
        return
    if not settings.gate("RayJobDeletionPolicy"):
        yield Problem((_FIELD,), "needs the feature gate RayJobDeletionPolicy")
    if spec.delete_after_job_finishes:
        yield Problem(("deleteAfterJobFinishes",), f"cannot be combined with {_FIELD}; use its policy DeleteSelf")
    yield from _of_rules(spec, strategy) if strategy.deletion_rules else _of_pair(spec, strategy)
    autoscales = spec.ray_cluster_spec and spec.ray_cluster_spec.enable_in_tree_autoscaling
    for path, policy in _policies(strategy):
        if spec.shares_a_cluster and policy in ("DeleteCluster", "DeleteWorkers"):
            yield Problem(path, f"cannot be {policy} with clusterSelector")
        if autoscales and policy == "DeleteWorkers":
            yield Problem(path, "cannot be DeleteWorkers with enableInTreeAutoscaling")


def _delays(spec: RayJobSpec, status: RayJobStatus, settings: Settings) -> list[tuple[Policy, int]]:
    strategy, ttl = spec.deletion_strategy, spec.ttl_seconds_after_finished
    if strategy and strategy.deletion_rules:
        return [(r.policy, r.condition.ttl_seconds) for r in strategy.deletion_rules if _matches(r.condition, status)]
    if strategy:
        chosen = {"SUCCEEDED": strategy.on_success, "FAILED": strategy.on_failure}.get(_outcome(status))
        return [(chosen.policy, ttl)] if chosen and chosen.policy else []
    if spec.delete_after_job_finishes:
        return [("DeleteSelf", ttl)]
    if spec.shutdown_after_job_finishes:
        is_unset = spec.delete_after_job_finishes is None and spec.delete_after_seconds is None
        by_default = is_unset and settings.delete_ray_job_after_job_finishes
        return [("DeleteSelf" if by_default else "DeleteCluster", ttl)]
    return []


def _outcome(status: RayJobStatus) -> str:
    """A job that a deadline has failed is `STOPPED` in Ray, or was never there. To the rules it is `FAILED`."""
    return "FAILED" if status.job_deployment_status == State.FAILED else status.job_status


def _matches(condition: DeletionCondition, status: RayJobStatus) -> bool:
    return condition.job_status == _outcome(status) or condition.job_deployment_status == status.job_deployment_status


def _report_a_gap(rayjob: RayJob, *, is_covered: bool) -> None:
    """Somebody who has written rules does not expect a cluster to stay that none of them keeps."""
    status = rayjob.status
    if is_covered or not rayjob.spec.deletion_strategy or rayjob.source.is_shared or not rayjob.cluster:
        status.clear_condition(_CLUSTER_KEPT)
        return
    message = f"{_FIELD} has no rule for a job that is {_outcome(status)}, so RayCluster {rayjob.cluster.name} runs on"
    status.set_condition(_CLUSTER_KEPT, True, "NoRuleMatches", message, rayjob.sync.now)
    rayjob.draft.event(_CLUSTER_KEPT, message, is_warning=True, is_standing=True)


def _suspend_workers(rayjob: RayJob, cluster: Meta, spec: Json) -> None:
    groups = mappings(spec.get("workerGroupSpecs"))
    if not all(group.get("suspend") for group in groups):
        base = cluster.last_applied or kinds.RAY_CLUSTER.new(cluster.name)
        suspended = {**spec, "workerGroupSpecs": [{**group, "suspend": True} for group in groups]}
        rayjob.draft.want({**base, "spec": suspended}, "the policy DeleteWorkers is due")


def _policies(strategy: DeletionStrategy) -> Iterator[tuple[Path, Policy | None]]:
    for index, rule in enumerate(strategy.deletion_rules):
        yield (_FIELD, "deletionRules", index, "policy"), rule.policy
    for field, outcome in (("onSuccess", strategy.on_success), ("onFailure", strategy.on_failure)):
        if outcome or not strategy.deletion_rules:
            yield (_FIELD, field, "policy"), outcome.policy if outcome else None


def _of_pair(spec: RayJobSpec, strategy: DeletionStrategy) -> Iterator[Problem]:
    for path, policy in _policies(strategy):
        if not policy:
            yield Problem(path, "is required unless deletionRules is set")
        if policy == "DeleteNone" and spec.shutdown_after_job_finishes:
            yield Problem(path, "cannot be DeleteNone with shutdownAfterJobFinishes")


def _of_rules(spec: RayJobSpec, strategy: DeletionStrategy) -> Iterator[Problem]:
    if spec.shutdown_after_job_finishes or strategy.on_success or strategy.on_failure:
        yield Problem(
            (_FIELD, "deletionRules"), "cannot be combined with shutdownAfterJobFinishes, onSuccess or onFailure"
        )
    for index, rule in enumerate(strategy.deletion_rules):
        path, when = (_FIELD, "deletionRules", index), rule.condition
        if bool(when.job_status) == bool(when.job_deployment_status):
            yield Problem((*path, "condition"), "must set exactly one of jobStatus and jobDeploymentStatus")
        if when.ttl_seconds < 0:
            yield Problem((*path, "condition", "ttlSeconds"), "cannot be negative")
        alike = {i: other for i, other in enumerate(strategy.deletion_rules) if _is_alike(other.condition, when)}
        if any(other.policy == rule.policy for i, other in alike.items() if i < index):
            yield Problem((*path, "policy"), f"repeats {rule.policy} for one condition")
        elif overtaken := next((other for other in alike.values() if _overtakes(rule, other)), None):
            yield Problem((*path, "condition", "ttlSeconds"), f"cannot be less than that of {overtaken.policy}")


def _is_alike(one: DeletionCondition, other: DeletionCondition) -> bool:
    return (one.job_status, one.job_deployment_status) == (other.job_status, other.job_deployment_status)


def _overtakes(rule: DeletionRule, other: DeletionRule) -> bool:
    """Whether a rule deletes more than another, and sooner."""
    is_stronger = 0 < _BY_STRENGTH.index(other.policy) < _BY_STRENGTH.index(rule.policy)
    return is_stronger and rule.condition.ttl_seconds < other.condition.ttl_seconds
