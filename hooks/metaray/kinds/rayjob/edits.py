"""Edits that come too late for the attempt. Its cluster and its submitter are made once, and carry a stamp of that."""

from metaray.api.base import Problem
from metaray.api.rayjob import Mode, RayJobSpec
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.rayjob import attempt_spec
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import submission
from metaray.kube import labels
from metaray.kube.json import compact, digest, json_object
from metaray.protocol.objects import Meta

_OF_SUBMISSION = {"entrypoint": "entrypoint", "runtimeEnvYAML": "runtime_env", "metadata": "metadata"}
_OF_SUBMISSION |= {f"entrypointNum{unit}": f"entrypoint_num_{unit.lower()}" for unit in ("Cpus", "Gpus")}
_OF_SUBMISSION |= {"entrypointResources": "entrypoint_resources"}


def stamp(spec: RayJobSpec, *, cluster: bool, job: bool) -> dict[str, str]:
    """The annotation for a child that is made from the cluster's spec, from the job's, or from both."""
    digests = (_of_cluster(spec) if cluster else {}) | (_of_job(spec) if job else {})
    return {labels.MADE_FROM: compact(digests)}


def too_late(rayjob: RayJob, children: list[Meta]) -> list[Problem]:
    """For an attempt that is under way."""
    spec, status = rayjob.validated.valid_spec, rayjob.status
    if not spec:
        return []
    then = {key: value for child in children for key, value in _read(child).items()}
    now = (_of_cluster(spec) if "rayClusterSpec" in then else {}) | _of_job(spec)
    fields = [field for field, value in now.items() if then.get(field, value) != value]
    fields += attempt_spec.held_back(spec, rayjob.spec)
    if rayjob.mode != Mode.INTERACTIVE and spec.job_id and not status.job_id.startswith(spec.job_id):
        fields.append("jobId")
    return _problems(rayjob, fields, "To apply it, suspend and resume the job, or create it again")


def held_back(rayjob: RayJob) -> list[Problem]:
    """For a job that has finished."""
    spec = rayjob.validated.valid_spec
    fields = attempt_spec.held_back(spec, rayjob.spec) if spec else []
    return _problems(rayjob, fields, "To apply it, create the job again")


def _problems(rayjob: RayJob, fields: list[str], advice: str) -> list[Problem]:
    complaint = f"has changed since attempt {rayjob.status.attempt} used it. {advice}"
    return [Problem(("spec", field), complaint) for field in fields]


def _read(child: Meta) -> dict[str, object]:
    return json_object(child.annotations.get(labels.MADE_FROM, ""))


def _of_cluster(spec: RayJobSpec) -> dict[str, str]:
    cluster = spec.ray_cluster_spec
    if not cluster:
        return {}
    sizes = [(group.replicas, group.min_replicas, group.max_replicas) for group in cluster.worker_group_specs]
    places = [sorted(str(t.get("key")) for t in group.pod_spec.get("tolerations", [])) for group in cluster.groups]
    return {"rayClusterSpec": digest([hashes.spec_hash(cluster), sizes, places])[:8]}


def _of_job(spec: RayJobSpec) -> dict[str, str]:
    body, pod = submission.body(spec), spec.submitter_pod_template or {}
    digests = {field: digest(body.get(key))[:8] for field, key in _OF_SUBMISSION.items()}
    digests["workingDirFrom"] = digest(spec.as_json("working_dir_from"))[:8]
    digests["envFrom"] = digest(spec.env_from)[:8]
    return digests | {"submitterPodTemplate": hashes.template_digest(pod)[:8]}
