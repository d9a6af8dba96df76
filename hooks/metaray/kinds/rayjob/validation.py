"""What makes a RayJob's spec invalid, beyond its schema."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.raycluster import validation as of_cluster
from metaray.kinds.rayjob import deletion_strategy, failure_policy
from metaray.kinds.rayjob.submitter import env_from, local_files, submission, working_dir
from metaray.kube import labels, names
from metaray.kube.json import dig
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator


def spec_problems(sync: Sync, spec: RayJobSpec, *path: str) -> list[Problem]:
    found = [*_of_values(spec), *_of_mode(spec), *submission.problems(spec), *failure_policy.problems(spec)]
    found += [*working_dir.problems(spec), *env_from.problems(spec), *_of_selector(spec)]
    found += deletion_strategy.problems(spec, sync.settings)
    problems = [problem.under(*path) for problem in found]
    if spec.ray_cluster_spec:
        problems += of_cluster.embedded_problems(sync, "RayJob", spec.ray_cluster_spec, *path, "rayClusterSpec")
    return problems


def ignored(sync: Sync, spec: RayJobSpec, *path: str) -> list[Problem]:
    return of_cluster.ignored(sync, spec.ray_cluster_spec, *path, "rayClusterSpec") if spec.ray_cluster_spec else []


def cautions(spec: RayJobSpec, *path: str) -> list[Problem]:
    return [problem.under(*path) for problem in local_files.cautions(spec)]


def suspension_problems(spec: RayJobSpec) -> Iterator[Problem]:
    """What would be wrong with `suspend: true`."""
    if not spec.cluster_selector and not _frees_its_cluster(spec):
        yield Problem(("suspend",), "needs shutdownAfterJobFinishes")
    if spec.shares_a_cluster and spec.submission_mode == Mode.INTERACTIVE:
        yield Problem(("suspend",), "cannot be combined with clusterSelector in InteractiveMode")


def _of_values(spec: RayJobSpec) -> Iterator[Problem]:
    deadlines = {
        "activeDeadlineSeconds": spec.active_deadline_seconds,
        "preRunningDeadlineSeconds": spec.pre_running_deadline_seconds,
    }
    for field, seconds in deadlines.items():
        if seconds is not None and seconds <= 0:
            yield Problem((field,), "must be positive")
    counts = {
        ("backoffLimit",): spec.backoff_limit,
        ("deleteAfterSeconds",): spec.delete_after_seconds,
        ("ttlSecondsAfterFinished",): spec.ttl_seconds_after_finished,
        ("submitterConfig", "backoffLimit"): spec.submitter_config.backoff_limit if spec.submitter_config else 0,
    }
    yield from (Problem(path, "cannot be negative") for path, count in counts.items() if (count or 0) < 0)
    yield from suspension_problems(spec) if spec.suspend else ()
    if spec.ttl_seconds_after_finished > 0 and not _frees_its_cluster(spec):
        yield Problem(("ttlSecondsAfterFinished",), "needs shutdownAfterJobFinishes")


def _frees_its_cluster(spec: RayJobSpec) -> bool:
    return bool(spec.shutdown_after_job_finishes or spec.delete_after_job_finishes)


def _of_mode(spec: RayJobSpec) -> Iterator[Problem]:
    mode = spec.submission_mode
    if mode not in tuple(Mode):
        yield Problem(("submissionMode",), f"must be one of {', '.join(Mode)}")
    if mode == Mode.INTERACTIVE and spec.backoff_limit > 0:
        yield Problem(("backoffLimit",), "must be 0 in InteractiveMode")
    if spec.submitter_pod_template is not None and not dig(spec.submitter_pod_template, "spec", "containers"):
        yield Problem(("submitterPodTemplate", "spec", "containers"), "must have a container")
    if mode != Mode.SIDECAR:
        return
    unusable = {
        "submitterPodTemplate": spec.submitter_pod_template,
        "submitterConfig": spec.submitter_config,
        "clusterSelector": spec.shares_a_cluster or None,
    }
    if labels.POOL in spec.cluster_selector:
        why = "the submitter would have to be in the head's pod, and a pool's head is running already"
        yield Problem(("clusterSelector",), f"cannot name a pool in SidecarMode: {why}")
    yield from (Problem((f,), "is not allowed in SidecarMode") for f, value in unusable.items() if value is not None)
    head = spec.ray_cluster_spec.head_group_spec.pod_spec if spec.ray_cluster_spec else {}
    if head.get("restartPolicy", "Never") != "Never":
        path = ("rayClusterSpec", "headGroupSpec", "template", "spec", "restartPolicy")
        yield Problem(path, "must be Never in SidecarMode")


def _of_selector(spec: RayJobSpec) -> Iterator[Problem]:
    if not spec.cluster_selector:
        if not spec.ray_cluster_spec:
            yield Problem(("rayClusterSpec",), "is required unless clusterSelector is set")
        return
    if labels.POOL in spec.cluster_selector:
        if not names.is_dns_1123(spec.pool):
            yield Problem(("clusterSelector", labels.POOL), "must name a RayClusterPool of the job's own namespace")
        if labels.CLUSTER in spec.cluster_selector:
            yield Problem(("clusterSelector", labels.CLUSTER), f"cannot be combined with {labels.POOL}")
        return
    if not spec.selected_cluster:
        yield Problem(("clusterSelector", labels.CLUSTER), f"must name a RayCluster, unless {labels.POOL} names a pool")


VALIDATOR = Validator(
    RayJobSpec,
    longest_name=47,
    rules=lambda sync, spec: spec_problems(sync, spec, "spec"),
    ignored=lambda sync, spec: ignored(sync, spec, "spec"),
    cautions=lambda sync, spec: cautions(spec, "spec"),
)
