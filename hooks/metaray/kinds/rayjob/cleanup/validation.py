"""What makes the fields of cleanup invalid."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.download import MOST_PATHS, SHORTEST_WAIT_SECONDS, complaint_about
from metaray.api.rayjob import DeletionCondition, DeletionRule, DeletionStrategy, Policy, RayJobSpec
from metaray.kinds.rayjob.submission import body
from metaray.kinds.rayjob.submitters.registry import submitter_for
from metaray.kube.json import dig
from metaray.kube.schema import Path
from metaray.settings import Settings

_FIELD = "deletionStrategy"
_ALSO_DELETES: dict[Policy, tuple[Policy, ...]] = {
    "DeleteSelf": ("DeleteCluster", "DeleteWorkers"),
    "DeleteCluster": ("DeleteWorkers",),
}
"""The policies that have nothing left to delete after each."""


def problems(spec: RayJobSpec, settings: Settings) -> Iterator[Problem]:
    yield from _of_download(spec)
    strategy = spec.deletion_strategy
    if not strategy:
        return
    if not settings.gate("RayJobDeletionPolicy"):
        yield Problem((_FIELD,), "needs the feature gate RayJobDeletionPolicy")
    if spec.delete_after_job_finishes:
        yield Problem(("deleteAfterJobFinishes",), f"cannot be combined with {_FIELD}; use its policy DeleteSelf")
    if strategy.deletion_rules:
        yield from _of_rules(spec, strategy)
    else:
        yield from _of_pair(spec, strategy)
    autoscales = spec.ray_cluster_spec and spec.ray_cluster_spec.enable_in_tree_autoscaling
    for path, policy in _policies(strategy):
        if spec.shares_a_cluster and policy in ("DeleteCluster", "DeleteWorkers"):
            yield Problem(path, f"cannot be {policy} with clusterSelector")
        if autoscales and policy == "DeleteWorkers":
            yield Problem(path, "cannot be DeleteWorkers with enableInTreeAutoscaling")


def _of_download(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.download:
        return
    if not 1 <= len(spec.download.paths) <= MOST_PATHS:
        yield Problem(("download", "paths"), f"must have 1 to {MOST_PATHS} entries")
    for index, path in enumerate(spec.download.paths):
        if complaint := complaint_about(path):
            yield Problem(("download", "paths", index), complaint)
    if spec.download.wait_seconds < SHORTEST_WAIT_SECONDS:
        yield Problem(("download", "waitSeconds"), f"must be at least {SHORTEST_WAIT_SECONDS}")
    if not submitter_for(spec).runs_our_program(spec):
        yield Problem(("download",), "needs metaray's submitter, so neither InteractiveMode nor a command of your own")
    environment = body.of_spec(spec).get("runtime_env")
    if not isinstance(dig(environment, "env_vars") or {}, dict):
        yield Problem(("runtimeEnvYAML",), "env_vars must be a mapping")
    if spec.shares_a_cluster and dig(environment, "working_dir"):
        complaint = (
            "cannot be combined with a remote or mounted working_dir on a shared cluster, where other jobs write to "
            "the same folder. Send the code with the job, or use a pool"
        )
        yield Problem(("download",), complaint)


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
    rules = strategy.deletion_rules
    if spec.shutdown_after_job_finishes or strategy.on_success or strategy.on_failure:
        complaint = "cannot be combined with shutdownAfterJobFinishes, onSuccess or onFailure"
        yield Problem((_FIELD, "deletionRules"), complaint)
    for index, rule in enumerate(rules):
        path, when = (_FIELD, "deletionRules", index), rule.condition
        if bool(when.job_status) == bool(when.job_deployment_status):
            yield Problem((*path, "condition"), "must set exactly one of jobStatus and jobDeploymentStatus")
        if when.ttl_seconds < 0:
            yield Problem((*path, "condition", "ttlSeconds"), "cannot be negative")
        is_repeated = any(other.policy == rule.policy and _is_alike(other.condition, when) for other in rules[:index])
        overtaken = next((other for other in rules if _overtakes(rule, other)), None)
        if is_repeated:
            yield Problem((*path, "policy"), f"repeats {rule.policy} for one condition")
        elif overtaken:
            yield Problem((*path, "condition", "ttlSeconds"), f"cannot be less than that of {overtaken.policy}")


def _is_alike(one: DeletionCondition, other: DeletionCondition) -> bool:
    return (one.job_status, one.job_deployment_status) == (other.job_status, other.job_deployment_status)


def _overtakes(rule: DeletionRule, other: DeletionRule) -> bool:
    """Whether a rule deletes more than another for the same condition, and sooner."""
    if not _is_alike(rule.condition, other.condition) or other.policy not in _ALSO_DELETES.get(rule.policy, ()):
        return False
    return rule.condition.ttl_seconds < other.condition.ttl_seconds
