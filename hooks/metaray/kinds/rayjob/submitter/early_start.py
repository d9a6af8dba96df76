"""The submitter's early start: its pod comes up while Ray does, and waits until Ray has every node.

That is the same as waiting for the cluster to be ready only where a pod's readiness is Ray's alone.
"""

from metaray.api.raycluster import GroupSpec
from metaray.api.rayjob import Mode
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kinds.rayjob.submitter import manifest, submitter_status
from metaray.kube import kinds, labels

_MOST_WORKERS = 100
_TIMEOUT_SECONDS = 10


def nodes_to_await(rayjob: RayJob) -> int:
    """How many nodes a submitter that starts now has to wait for. 0 if it may not start yet."""
    observed = rayjob.cluster
    if (
        rayjob.mode != Mode.K8S_JOB
        or not rayjob.source.makes_cluster
        or manifest.has_own_command(rayjob)
        or not observed
    ):
        return 0
    spec, status = observed.cluster.spec, observed.status
    is_current = status.observed_generation == observed.cluster.meta.generation
    every_pod_runs = status.head.pod_ip and status.available_worker_replicas == spec.desired_workers
    if is_current and every_pod_runs and spec.desired_workers <= _MOST_WORKERS and _is_ready_with_ray(observed):
        return spec.desired_workers + 1
    return 0


def has_started(rayjob: RayJob) -> bool:
    job = submitter_status.observed_job(rayjob)
    return bool(job and labels.AWAITED_NODES in job.metadata.labels)


def end_if_overtaken(rayjob: RayJob) -> None:
    """For a job that Ray lacks. A ready cluster can have fewer nodes than were awaited, as after a scale-down."""
    job = submitter_status.observed_job(rayjob)
    ready = rayjob.cluster.status.state_transition_times.get("ready") if rayjob.cluster else None
    if job and has_started(rayjob) and ready and rayjob.sync.seconds_since(ready) >= _TIMEOUT_SECONDS:
        rayjob.draft.drop(kinds.JOB, job.metadata, "the cluster is ready, and it still waits for nodes")


def _is_ready_with_ray(observed: ObservedCluster) -> bool:
    settings = observed.cluster.settings
    has_sidecars = settings.head_sidecar_containers or settings.worker_sidecar_containers
    return not has_sidecars and not any(map(_has_own_readiness, observed.cluster.spec.groups))


def _has_own_readiness(group: GroupSpec) -> bool:
    has_sidecars = len(group.containers) > 1 or any(
        container.get("restartPolicy") == "Always" for container in group.pod_spec.get("initContainers", [])
    )
    probes = group.ray_container.keys() & {"readinessProbe", "startupProbe"}
    return bool(has_sidecars or probes or group.pod_spec.get("readinessGates"))
