"""What makes a RayJob's spec invalid, beyond its schema."""

from collections.abc import Iterator

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster import validation as of_cluster
from metaray.kinds.rayjob.attempt import failure_policy
from metaray.kinds.rayjob.cleanup import validation as of_cleanup
from metaray.kinds.rayjob.sources.registry import source_for
from metaray.kinds.rayjob.submission import body, inputs, local_files
from metaray.kinds.rayjob.submitters.registry import SUBMITTERS, submitter_for
from metaray.kube.json import dig
from metaray.reconcile.sync import Sync
from metaray.reconcile.validation import Validator


def spec_problems(sync: Sync, spec: RayJobSpec, *path: str) -> list[Problem]:
    found = [
        *_of_values(spec),
        *_of_submitter(spec),
        *body.problems(spec),
        *failure_policy.problems(spec),
        *inputs.problems(spec),
        *source_for(spec).problems(spec),
        *of_cleanup.problems(spec, sync.settings),
    ]
    problems = [problem.under(*path) for problem in found]
    if spec.ray_cluster_spec:
        problems += of_cluster.embedded_problems(sync, "RayJob", spec.ray_cluster_spec, *path, "rayClusterSpec")
    return problems


def ignored(sync: Sync, spec: RayJobSpec, *path: str) -> list[Problem]:
    return of_cluster.ignored(sync, spec.ray_cluster_spec, *path, "rayClusterSpec") if spec.ray_cluster_spec else []


def cautions(spec: RayJobSpec, *path: str) -> list[Problem]:
    return [problem.under(*path) for problem in local_files.cautions(spec, submitter_for(spec).doubt_about)]


def suspension_problems(spec: RayJobSpec) -> Iterator[Problem]:
    """What would be wrong with `suspend: true`."""
    if source_for(spec).makes_cluster and not _frees_its_cluster(spec):
        yield Problem(("suspend",), "needs shutdownAfterJobFinishes")
    yield from submitter_for(spec).suspension_problems(spec)


def _of_values(spec: RayJobSpec) -> Iterator[Problem]:
    deadlines = {
        "activeDeadlineSeconds": spec.active_deadline_seconds,
        "preRunningDeadlineSeconds": spec.pre_running_deadline_seconds,
        "noOutputTimeoutSeconds": spec.no_output_timeout_seconds,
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
    for path, count in counts.items():
        if count is not None and count < 0:
            yield Problem(path, "cannot be negative")
    if spec.suspend:
        yield from suspension_problems(spec)
    if spec.ttl_seconds_after_finished > 0 and not _frees_its_cluster(spec):
        yield Problem(("ttlSecondsAfterFinished",), "needs shutdownAfterJobFinishes")


def _frees_its_cluster(spec: RayJobSpec) -> bool:
    return bool(spec.shutdown_after_job_finishes or spec.delete_after_job_finishes)


def _of_submitter(spec: RayJobSpec) -> Iterator[Problem]:
    submitter = submitter_for(spec)
    if spec.submission_mode not in SUBMITTERS:
        yield Problem(("submissionMode",), f"must be one of {', '.join(SUBMITTERS)}")
    if spec.submitter_pod_template is not None and not dig(spec.submitter_pod_template, "spec", "containers"):
        yield Problem(("submitterPodTemplate", "spec", "containers"), "must have a container")
    yield from submitter.problems(spec)
    for field, value in (("workingDirFrom", spec.working_dir_from), ("envFrom", spec.env_from)):
        if value and not submitter.runs_our_program(spec):
            yield Problem((field,), "needs metaray's submitter, so neither InteractiveMode nor a command of your own")


VALIDATOR = Validator(
    RayJobSpec,
    longest_name=47,
    rules=lambda sync, spec: spec_problems(sync, spec, "spec"),
    ignored=lambda sync, spec: ignored(sync, spec, "spec"),
    cautions=lambda sync, spec: cautions(spec, "spec"),
)
