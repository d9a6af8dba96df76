"""The RayJob that a run starts from: one for a pool, a cluster or an image, or the user's template."""

from dataclasses import dataclass
from typing import Any

from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kube import kinds, labels
from metaray.kube.json import Json, dig, pick, present, without_nulls
from metaray.reconcile import spec_annotation
from metaray.run import job_secrets
from metaray.run.errors import BadOption

LONGEST_NAME = 47
_HEAD = {"cpu": "2", "memory": "4Gi"}


@dataclass(frozen=True)
class Size:
    workers: int
    cpu: str
    memory: str
    gpu: int


def selecting(key: str, name: str) -> Json:
    return kinds.RAY_JOB.new("", spec={"clusterSelector": {key: name}})


def with_image(image: str, size: Size) -> Json:
    """With workers, the head runs only the driver."""

    def group(role: str, limits: Json, **fields: object) -> Json:
        container = {"name": f"ray-{role}", "image": image, "resources": {"limits": limits}}
        return {**fields, "template": {"spec": {"containers": [container]}}}

    asked = present(cpu=size.cpu, memory=size.memory, **{"nvidia.com/gpu": size.gpu or None})
    cluster: Json = {"headGroupSpec": group("head", asked)}
    if size.workers:
        cluster["headGroupSpec"] = group("head", _HEAD, rayStartParams={"num-cpus": "0"})
        cluster["workerGroupSpecs"] = [group("worker", asked, groupName="workers", replicas=size.workers)]
    return kinds.RAY_JOB.new("", spec={"rayClusterSpec": cluster})


def from_template(documents: list[Any], shown_as: str) -> Json:
    """It may be an export of a job, so what is true of that job alone is left behind."""
    values = [value for value in documents if value is not None]
    if len(values) != 1 or dig(values[0], "kind") != kinds.RAY_JOB.name or not isinstance(dig(values[0], "spec"), dict):
        raise BadOption("-f", f"{shown_as} must hold one RayJob, and nothing else")
    job = without_nulls(values[0])
    if job["spec"].get("submissionMode") == Mode.INTERACTIVE:
        raise BadOption("-f", "spec.submissionMode: in InteractiveMode only you can submit the job")
    written = job["metadata"] if isinstance(job.get("metadata"), dict) else {}
    annotations = _strings(written, "annotations")
    merged = spec_annotation.merged(RayJobSpec, job["spec"], annotations)
    if merged.problems:
        raise BadOption("-f", str(merged.problems[0]))
    for field in ("workingDirFrom", "envFrom"):
        if not isinstance(merged.spec.get(field, []), list):
            raise BadOption("-f", f"spec.{field}: must be a list")
    metadata = {"name": written.get("generateName", ""), **pick(written, "name", "namespace")}
    metadata |= present(
        labels=labels.inheritable(_strings(written, "labels")),
        annotations=labels.inheritable(annotations) | pick(annotations, job_secrets.VARIABLE_NAMES),
    )
    return kinds.RAY_JOB.new("", spec=merged.spec) | {"metadata": metadata}


def new_name(stem: str) -> str:
    words = "".join(c if c.isascii() and c.isalnum() else " " for c in stem.lower()).split()
    prefix = "-".join(words).lstrip("0123456789-")[: LONGEST_NAME - 6].rstrip("-") or "job"
    return f"{prefix}-{job_secrets.random_suffix()}"


def _strings(metadata: Json, key: str) -> dict[str, str]:
    entries = metadata.get(key, {})
    if not isinstance(entries, dict) or not all(isinstance(value, str) for value in entries.values()):
        raise BadOption("-f", f"metadata.{key}: must be a mapping of strings")
    return entries
