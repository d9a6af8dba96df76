"""Edits that come too late for the attempt. Its cluster and its submitter are made once, and carry a stamp of that."""

from metaray.api.base import Problem
from metaray.api.rayjob import RayJobSpec
from metaray.kinds.raycluster.template import hashes
from metaray.kinds.rayjob.attempt import attempt_spec
from metaray.kinds.rayjob.rayjob import UNDER_WAY, RayJob
from metaray.kinds.rayjob.submission import body
from metaray.kube import labels
from metaray.kube.json import compact, digest, json_object
from metaray.protocol.objects import Meta

_OF_SUBMISSION = {
    "entrypoint": "entrypoint",
    "runtimeEnvYAML": "runtime_env",
    "metadata": "metadata",
    "entrypointNumCpus": "entrypoint_num_cpus",
    "entrypointNumGpus": "entrypoint_num_gpus",
    "entrypointResources": "entrypoint_resources",
}


def stamp(spec: RayJobSpec, *, cluster: bool, job: bool) -> dict[str, str]:
    """The annotation for a child that is made from the cluster's spec, from the job's, or from both."""
    digests: dict[str, str] = {}
    if cluster:
        digests |= _of_cluster(spec)
    if job:
        digests |= _of_job(spec)
    return {labels.MADE_FROM: compact(digests)}


def too_late(rayjob: RayJob) -> list[Problem]:
    written = rayjob.validated.valid_spec
    if not written:
        return []
    if rayjob.status.is_finished:
        return _problems(rayjob, attempt_spec.held_back(written, rayjob.spec), "To apply it, create the job again")
    if rayjob.state not in UNDER_WAY:
        return []
    fields = [*_changed_since_the_children(rayjob, written), *attempt_spec.held_back(written, rayjob.spec)]
    if written.job_id and not rayjob.submitter.is_the_user and not rayjob.status.job_id.startswith(written.job_id):
        fields.append("jobId")
    return _problems(rayjob, fields, "To apply it, suspend and resume the job, or create it again")


def _changed_since_the_children(rayjob: RayJob, written: RayJobSpec) -> list[str]:
    then: dict[str, object] = {}
    if rayjob.cluster:
        then |= _stamp_of(rayjob, rayjob.cluster.cluster.meta)
    if job := rayjob.submitter.job:
        then |= _stamp_of(rayjob, job.metadata)
    now = _of_job(written)
    if "rayClusterSpec" in then:
        now = _of_cluster(written) | now
    return [field for field, value in now.items() if field in then and then[field] != value]


def _problems(rayjob: RayJob, fields: list[str], advice: str) -> list[Problem]:
    complaint = f"has changed since attempt {rayjob.status.attempt} used it. {advice}"
    return [Problem(("spec", field), complaint) for field in fields]


def _stamp_of(rayjob: RayJob, child: Meta) -> dict[str, object]:
    """A shared cluster may have the stamp of another job."""
    return json_object(child.annotations.get(labels.MADE_FROM, "")) if rayjob.sync.claims(child) else {}


def _of_cluster(spec: RayJobSpec) -> dict[str, str]:
    cluster = spec.ray_cluster_spec
    if not cluster:
        return {}
    sizes = [(group.replicas, group.min_replicas, group.max_replicas) for group in cluster.worker_group_specs]
    places = [sorted(str(t.get("key")) for t in group.pod_spec.get("tolerations", [])) for group in cluster.groups]
    return {"rayClusterSpec": digest([hashes.spec_hash(cluster), sizes, places])[:8]}


def _of_job(spec: RayJobSpec) -> dict[str, str]:
    sent, pod = body.of_spec(spec), spec.submitter_pod_template or {}
    digests = {field: digest(sent.get(key))[:8] for field, key in _OF_SUBMISSION.items()}
    digests["workingDirFrom"] = digest(spec.as_json("working_dir_from"))[:8]
    digests["envFrom"] = digest(spec.env_from)[:8]
    return digests | {"submitterPodTemplate": hashes.template_digest(pod)[:8]}
