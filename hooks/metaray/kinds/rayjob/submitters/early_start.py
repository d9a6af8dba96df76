"""The early start of a submitter Job: its pod comes up while Ray does, and waits until Ray has every node.

That is the same as waiting for the cluster to be ready only where a pod's readiness is Ray's alone.
"""

from metaray.api.raycluster import GroupSpec
from metaray.kinds.raycluster.observed import ObservedCluster
from metaray.kinds.rayjob.rayjob import RayJob
from metaray.kube import labels
from metaray.protocol.objects import Object

_MOST_WORKERS = 100
_TIMEOUT_SECONDS = 10


def nodes_to_await(observed: ObservedCluster) -> int:
    """How many nodes a submitter that starts now has to wait for. 0 if it may not start yet."""
    spec, status = observed.cluster.spec, observed.status
    is_current = status.observed_generation == observed.cluster.meta.generation
    every_pod_runs = status.head.pod_ip and status.available_worker_replicas == spec.desired_workers
    if is_current and every_pod_runs and spec.desired_workers <= _MOST_WORKERS and _is_ready_with_ray(observed):
        return spec.desired_workers + 1
    return 0


def awaits_nodes(job: Object) -> bool:
    return labels.AWAITED_NODES in job.metadata.labels


def is_overtaken(rayjob: RayJob, job: Object) -> bool:
    """For a job that Ray lacks. A ready cluster can have fewer nodes than were awaited, as after a scale-down."""
    ready = rayjob.cluster.status.state_transition_times.get("ready") if rayjob.cluster else None
    return bool(awaits_nodes(job) and ready and rayjob.sync.seconds_since(ready) >= _TIMEOUT_SECONDS)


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
