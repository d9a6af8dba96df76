"""The Job that has a spare build the pool's runtime environment.

Its name follows from the spare's present pods. So a Job that has succeeded is the record that those pods have the
environment, and a spare that has lost one gets another Job.
"""

import shlex

from metaray.api.causes import Cause, Wait
from metaray.kinds.raycluster.helpers import helper_jobs, helper_pods
from metaray.kinds.raycluster.helpers.programs import program
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kube import containers, kinds, labels, names
from metaray.kube.json import Json, compact, digest
from metaray.kube.wording import with_detail
from metaray.protocol.objects import Object
from metaray.reconcile.sync import Sync

_EVICTED = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}


def name_for(spare: ObservedCluster) -> str:
    """A container that restarts keeps its pod's serial, but takes the cluster's readiness away for a time."""
    ready = spare.status.condition("Ready")
    serials = {series: each.seen for series, each in spare.status.pod_serials.items()}
    pods = digest([str(ready.last_transition_time) if ready else "", serials, spare.cluster.spec.desired_workers])
    return f"{spare.name}-env-{names.suffix(pods, 0)}"


def is_needed(spare: ObservedCluster) -> bool:
    return bool(spare.pools_runtime_env)


def find(sync: Sync, spare: ObservedCluster) -> Object | None:
    job = sync.children.get(kinds.JOB, name_for(spare))
    return job if job and not job.metadata.is_terminating else None


def has_succeeded(sync: Sync, spare: ObservedCluster) -> bool:
    job = find(sync, spare)
    return bool(job and helper_pods.has_succeeded(sync, job))


def wait_of(sync: Sync, spare: ObservedCluster) -> Wait:
    """For a spare whose pods are ready, and whose Job has not succeeded."""
    building = Wait(Cause.STARTING, f"RayCluster {spare.name} is building the pool's runtime environment")
    if not spare.dashboard_address:
        return building.because(Wait(Cause.PORT_MISSING, "Its head Service has no port named dashboard"))
    job = find(sync, spare)
    if not job:
        return building
    if not job.true_condition("Failed") and not any(end.get("exitCode") for end in helper_pods.exits(sync, job)):
        return building.because(helper_pods.why_not_running(sync, job))
    failed = f"RayCluster {spare.name} could not build the pool's runtimeEnvYAML"
    if sync.settings.record_log_tail:
        message = helper_pods.termination_message(sync, job).get("message", "")
        failed = with_detail(failed, ray_text.end_of_setup_error(message))
    return Wait(Cause.RUNTIME_ENV_FAILED, f"{failed}. The log of Job {job.name} has Ray's whole message")


def manifest(sync: Sync, spare: ObservedCluster) -> Json:
    name, nodes = name_for(spare), spare.cluster.spec.desired_workers + 1
    entrypoint = shlex.join(["python", "-c", program("visit_nodes"), str(nodes)])
    in_ray = {"entrypoint": entrypoint, "runtime_env": spare.pools_runtime_env}
    order = compact({"address": spare.dashboard_address, "job": in_ray})
    command = containers.python(sync.settings.shell, program("dashboard", "build_environment"), order)
    label_set = labels.origin(kinds.RAY_CLUSTER_POOL.name, sync.meta.name) | {labels.HELPER_OF: spare.name}
    job = helper_jobs.small_job(sync, name, label_set, spare.cluster, spare.auth(sync), command, backoffLimit=0)
    job["metadata"]["labels"][labels.POOL] = sync.meta.name
    job["metadata"]["annotations"] = {labels.NAME_HASH: digest(name)}
    job["spec"]["podFailurePolicy"] = {"rules": [_EVICTED]}
    return job
